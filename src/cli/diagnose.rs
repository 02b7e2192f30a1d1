//! `ssafl diagnose`

use std::io::{BufWriter, IsTerminal, Write, stdout};
use std::iter::repeat;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use ssafl::data::{Catalog, Form};
use ssafl::train::{Diagnoser, Diagnosis, Encoder, Event, Remarks, RunFolder};

use crate::console::{Console, JsonList, one_line};

/// A probability for each class follows them.
const COLUMNS: [&str; 7] =
    ["file", "error", "class", "confidence", "defect_probability", "unfamiliar", "verdict"];

#[derive(clap::Args)]
pub struct Args {
    run: PathBuf,
    /// Recordings, folders of them, or manifests.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Where each site has its own model or way of reading files, whose to use.
    #[arg(long)]
    site: Option<String>,
    /// Prints a JSON list.
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Prints a CSV table.
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    form: Form,
}

#[derive(Serialize)]
struct Answer {
    file: String,
    #[serde(flatten)]
    diagnosis: Option<Diagnosis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn run(args: Args, device: &crate::device::Device) -> Result<()> {
    let model = RunFolder::new(&args.run).model()?;
    let (training, site) = (model.description.encoding.forms.clone(), args.site.clone());
    let entries =
        Catalog { flags: args.form, training, site, name_pattern: None }.gather(&args.paths)?;
    let sources: Vec<_> = entries.iter().map(|entry| &entry.source).collect();
    let executor =
        crate::device::open_for(device, sources.len() * model.description.input.cells())?;
    let console = Console::default();
    let mut diagnoser = Diagnoser::new(&*executor, &model, args.site.as_deref())?;
    // Answers are printed as they come, so on a terminal they are the progress.
    if !stdout().is_terminal() {
        console.show(Event::Stage { name: "diagnosing", done: 0, total: sources.len() });
    }
    let (classes, mut out, mut errors) =
        (&model.description.classes, BufWriter::new(stdout()), Vec::new());
    if args.csv {
        let header = COLUMNS
            .map(String::from)
            .into_iter()
            .chain(classes.iter().map(|class| format!("p_{class}")));
        write_row(&mut out, header)?;
    }
    let (mut list, mut remarks) = (JsonList::default(), Remarks::default());
    for chunk in sources.chunks(Encoder::CHUNK) {
        for (source, result) in chunk.iter().zip(diagnoser.diagnose(chunk)?) {
            let error = result.as_ref().err().map(ToString::to_string);
            let answer = Answer { file: source.name(), diagnosis: result.ok(), error };
            if args.json {
                list.push(&mut out, &answer)?;
            } else if args.csv {
                write_row(
                    &mut out,
                    row(&answer)
                        .into_iter()
                        .chain(repeat(String::new()))
                        .take(COLUMNS.len() + classes.len()),
                )?;
            } else if let Some(found) = &answer.diagnosis {
                let note = if found.unfamiliar { " (blank or saturated)" } else { "" };
                let (class, verdict, file) =
                    (one_line(&found.class), found.verdict.name(), one_line(&answer.file));
                writeln!(out, "{class:10} {:.2}  {verdict:9}  {file}{note}", found.confidence)?;
            }
            remarks.add(&answer.file, answer.diagnosis.and_then(|found| found.warning).as_deref());
            errors.extend(answer.error);
        }
        out.flush()?;
        console.show(Event::Advance { steps: chunk.len(), loss: None });
    }
    if args.json {
        list.finish(&mut out)?;
    }
    out.flush()?;
    remarks.warnings().for_each(|event| console.show(event));
    if errors.is_empty() { Ok(()) } else { Err(ssafl::error::Error::Unreadable(errors).into()) }
}

fn row(Answer { file, diagnosis, error }: &Answer) -> Vec<String> {
    let mut row = vec![cell(file), cell(error.as_deref().unwrap_or_default())];
    if let Some(found) = diagnosis {
        row.extend([
            cell(&found.class),
            found.confidence.to_string(),
            found.defect_probability.to_string(),
        ]);
        row.extend([found.unfamiliar.to_string(), found.verdict.name().to_owned()]);
        row.extend(found.probabilities.values().map(f32::to_string));
    }
    row
}

fn write_row(out: &mut impl Write, cells: impl Iterator<Item = String>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(out.write_all(&writer.into_inner()?)?)
}

/// A spreadsheet would run a cell that starts like a formula.
fn cell(text: &str) -> String {
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}
