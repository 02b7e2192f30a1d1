//! `ssafl inspect`

mod outputs;
mod summary;

use std::collections::HashMap;
use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;

use crate::data::encoding::{Encoded, read_in_chunks};
use crate::data::{Catalog, Entry, Kind, ReadOptions, Reading, Scale, Source, Statistics, plot};
use crate::diagnose::Remarks;
use crate::error::Error;
use crate::run::StoredRun;
use anyhow::Result;
use serde::Serialize;

use crate::cli::console::Console;
use crate::cli::flags::with_flags;
use crate::cli::json_list::JsonList;
use crate::cli::text::one_line;
use outputs::{InputsFile, Pictures};
use summary::Summary;

/// Ten seconds at 60 Hz.
const SHORT: usize = 600;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings, folders of them, or manifests.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Prints a JSON list.
    #[arg(long)]
    json: bool,
    /// Draws each recording into this folder, or all of them into one .png file.
    #[arg(long, value_name = "OUT")]
    png: Option<PathBuf>,
    /// Reads the files as this run's training did.
    #[arg(long, value_name = "RUN")]
    run: Option<PathBuf>,
    /// Where the run's sites read their files differently, whose way to use.
    #[arg(long, requires = "run")]
    site: Option<String>,
    /// Writes the network's input, N x 1 x H x W in f32.
    #[arg(long, value_name = "OUT", requires = "run")]
    npy: Option<PathBuf>,
    #[command(flatten)]
    options: ReadOptions,
}

#[derive(Serialize)]
struct Row<'a> {
    file: String,
    #[serde(flatten)]
    found: Option<Found>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    site: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicate_of: Option<String>,
}

#[derive(Serialize)]
struct Found {
    kind: Kind,
    shape: [usize; 2],
    #[serde(flatten)]
    statistics: Statistics,
    format: &'static str,
    #[serde(flatten)]
    scale: Option<Scale>,
    cycles: Option<usize>,
    mains_hz: Option<f64>,
    synchronised: Option<bool>,
    date: Option<String>,
    notes: Vec<String>,
    fingerprint: String,
}

impl Found {
    fn new(reading: Reading) -> Self {
        let Reading {
            recording,
            format,
            scale,
            cycles,
            mains_hz,
            synchronised,
            date,
            mut notes,
            ..
        } = reading;
        notes.extend(date.iter().map(|date| format!("recorded {date}")));
        notes.extend(
            (synchronised == Some(false))
                .then(|| "the phase is not synchronised with the voltage".into()),
        );
        notes.extend(
            cycles
                .filter(|&cycles| cycles < SHORT)
                .map(|cycles| format!("short: {cycles} cycles can miss a weak or rare discharge")),
        );
        let (kind, shape, statistics) =
            (recording.kind(), recording.shape(), Statistics::of(&recording));
        let fingerprint = format!("{:016x}", recording.fingerprint());
        Self {
            kind,
            shape,
            statistics,
            format,
            scale,
            cycles,
            mains_hz,
            synchronised,
            date,
            notes,
            fingerprint,
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let model = args.run.map(|run| StoredRun::open(&run)).transpose()?;
    let model = model.map(|run| run.model.description);
    let trained = model.as_ref().map(|model| model.catalog()).unwrap_or_default();
    let catalog = Catalog { flags: args.options, site: args.site, ..trained };
    // Only a data folder or a manifest has sites and classes.
    let data = match &args.paths[..] {
        [path] if path.is_dir() || Catalog::is_manifest(path) => catalog.scan(path).ok(),
        _ => None,
    };
    let laid_out = data.is_some();
    let entries = data.map_or_else(|| catalog.gather(&args.paths), Ok)?;
    let mut pictures = args.png.map(|out| Pictures::new(out, &entries)).transpose()?;
    let inputs = args.npy.zip(model.as_ref());
    let mut inputs =
        inputs.map(|(out, model)| InputsFile::new(out, model.input, &entries)).transpose()?;

    let drawn = pictures.is_some();
    let examine = |source: &Source, reading: Reading| {
        let encoded = model.as_ref().map(|model| {
            let encoded = Encoded::new(source, &reading, model.input)?;
            let remark = model.compare(&encoded, &source.name())?;
            Ok::<_, Error>((encoded, remark))
        });
        let panels = drawn
            .then(|| plot::panels(&source.name(), &reading.recording, reading.scale, source.path()))
            .transpose()?;
        Ok::<_, Error>((Found::new(reading), encoded.transpose()?, panels))
    };
    let (mut out, mut list) = (BufWriter::new(stdout()), JsonList::default());
    let (mut summary, mut remarks, mut errors) =
        (Summary::default(), Remarks::default(), Vec::new());
    let mut originals = HashMap::<String, &Entry>::new();
    for chunk in read_in_chunks(&entries, examine) {
        for (entry, result) in chunk {
            let (file, site, class) =
                (entry.source.name(), laid_out.then_some(&*entry.site), entry.class.as_deref());
            let group = entry.group.as_deref();
            let mut row =
                Row { file, found: None, error: None, site, class, group, duplicate_of: None };
            match result {
                Ok((found, encoded, panels)) => {
                    let original = *originals.entry(found.fingerprint.clone()).or_insert(entry);
                    let original =
                        Some(original).filter(|original| !std::ptr::eq(*original, entry));
                    summary.add(entry, laid_out, found.kind, found.statistics, original);
                    (row.found, row.duplicate_of) =
                        (Some(found), original.map(|entry| entry.source.name()));
                    if let Some((pictures, panels)) = pictures.as_mut().zip(panels) {
                        pictures.add(&entry.source, panels)?;
                    }
                    if let Some((encoded, remark)) = encoded {
                        remarks.add(&row.file, remark.as_deref());
                        inputs.as_mut().map(|inputs| inputs.add(encoded)).transpose()?;
                    }
                }
                Err(error) => row.error = Some(with_flags(&error.to_string())),
            }
            if args.json { list.push(&mut out, &row) } else { print(&mut out, &row) }?;
            errors.extend(row.error);
        }
        out.flush()?;
    }
    if args.json { list.finish(&mut out) } else { summary.print(&mut out) }?;
    out.flush()?;
    remarks.warnings().for_each(|event| Console::default().show(event));
    pictures.map(Pictures::finish).transpose()?;
    // With a recording missing, the inputs would not line up with the list.
    if !errors.is_empty() {
        return Err(Error::Unreadable(errors).into());
    }
    inputs.map_or(Ok(()), InputsFile::finish)
}

fn print(out: &mut impl Write, row: &Row) -> std::io::Result<()> {
    let Some(found) = &row.found else { return Ok(()) };
    let Found { kind, shape: [rows, columns], statistics: Statistics { mean, max, std }, .. } =
        found;
    let file = one_line(&row.file);
    writeln!(out, "{file}: {kind}, {rows} x {columns}, mean {mean:.3}, max {max}, std {std:.3}")?;
    let how =
        [found.format.to_owned()].into_iter().chain(found.scale.map(|scale| scale.to_string()));
    writeln!(out, "  {}", one_line(&how.chain(found.notes.clone()).collect::<Vec<_>>().join("; ")))
}
