//! `ssafl diagnose`

mod rows;

use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;

use crate::data::encoding::Encoder;
use crate::data::{Catalog, Entry, NamePattern, ReadOptions};
use crate::diagnose::{Case, Diagnoser, Diagnosis, Remarks, Sensor, sensors};
use crate::report;
use crate::run::RunFolder;
use crate::watcher::Event;
use anyhow::{Result, bail};
use rows::Rows;
use serde::Serialize;

use crate::cli::console::Console;
use crate::cli::output::report_file;

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Group,
}

#[derive(clap::Args)]
pub struct Args {
    run: PathBuf,
    /// Recordings, folders of them, or manifests.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Where each site has its own model or way of reading files, whose to use.
    #[arg(long)]
    site: Option<String>,
    /// Gives a row for each sensor, the worst first, with its trend.
    #[arg(long)]
    by: Option<By>,
    /// Reads a group and a date from each file name [default with --by: the run's]
    #[arg(long, value_name = "PATTERN")]
    name_pattern: Option<NamePattern>,
    /// Prints a JSON list.
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Prints a CSV table.
    #[arg(long)]
    csv: bool,
    /// Also writes a report, to FILE.html or else to ./report.html.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "report.html", value_parser = report_file)]
    report: Option<PathBuf>,
    #[command(flatten)]
    form: ReadOptions,
}

#[derive(Serialize)]
struct Answer<'a> {
    file: String,
    #[serde(flatten)]
    diagnosis: Option<&'a Diagnosis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn run(args: Args, device: &crate::cli::device::Device) -> Result<()> {
    let folder = RunFolder::new(&args.run);
    let model = folder.model()?;
    let training = model.description.encoding.forms.clone();
    let (flags, site, name_pattern) =
        (args.form.clone(), args.site.clone(), args.name_pattern.clone());
    let entries = args.entries(Catalog { flags, training, site, name_pattern }, &folder)?;
    let device = crate::cli::device::open_for(device, entries.len() * model.description.cells())?;
    let executor = device.executor();
    let console = Console::default();
    let mut diagnoser = Diagnoser::new(executor, &model, args.site.as_deref())?;
    diagnoser.caution().into_iter().for_each(|event| console.show(event));
    // Answers are printed as they come, so on a terminal they are the progress.
    if args.by.is_some() || !stdout().is_terminal() {
        console.show(Event::Stage { name: "diagnosing", done: 0, total: entries.len() });
    }
    let mut rows = Rows::new(&args, &model.description.classes)?;
    let (mut cases, mut remarks, mut errors) = (Vec::new(), Remarks::default(), Vec::new());
    for chunk in entries.chunks(Encoder::CHUNK) {
        let sources: Vec<_> = chunk.iter().map(|entry| &entry.source).collect();
        for (entry, result) in chunk.iter().zip(diagnoser.diagnose(&sources)?) {
            let error = result.as_ref().err().map(ToString::to_string);
            let answer =
                Answer { file: entry.source.name(), diagnosis: result.as_ref().ok(), error };
            if args.by.is_none() {
                rows.push(&answer, answer.line())?;
            }
            remarks.add(&answer.file, answer.diagnosis.and_then(|found| found.warning.as_deref()));
            errors.extend(answer.error);
            let kept = result.ok().filter(|_| args.by.is_some() || args.report.is_some());
            cases.extend(kept.map(|diagnosis| Case { entry: entry.clone(), diagnosis }));
        }
        rows.out.flush()?;
        console.show(Event::Advance { steps: chunk.len(), loss: None });
    }
    remarks.warnings().for_each(|event| console.show(event));
    drop(console);
    if args.by.is_some() {
        sensors(&cases)
            .iter()
            .try_for_each(|sensor| rows.push(sensor, Some(sensor_line(sensor))))?;
    }
    rows.finish()?;
    if let Some(out) = &args.report {
        report::of_diagnoses(&folder, &model, &cases, &errors, out)?;
        eprintln!("the report is {}", out.display());
    }
    if errors.is_empty() { Ok(()) } else { Err(crate::error::Error::Unreadable(errors).into()) }
}

impl Args {
    fn entries(&self, mut catalog: Catalog, folder: &RunFolder) -> Result<Vec<Entry>> {
        let listed = self.paths.iter().all(|path| Catalog::is_manifest(path));
        if self.by.is_some() && catalog.name_pattern.is_none() && !listed {
            let trained = folder.settings().ok().and_then(|settings| settings.data.name_pattern);
            catalog.name_pattern = trained.as_deref().map(str::parse).transpose()?;
        }
        let mut entries = catalog.gather(&self.paths)?;
        if let Some(entry) = entries.iter().find(|entry| self.by.is_some() && entry.group.is_none())
        {
            bail!(
                "{} has no group\nhint: pass a --name-pattern such as '{{group}}_{{date}}', or a manifest with a group column",
                entry.source.name()
            );
        }
        if let Some(site) = &self.site {
            entries.iter_mut().for_each(|entry| entry.site.clone_from(site));
        }
        Ok(entries)
    }
}

impl Answer<'_> {
    /// Errors are listed at the end instead.
    fn line(&self) -> Option<String> {
        let found @ Diagnosis { class, confidence, verdict, .. } = self.diagnosis?;
        let note = match found.unfamiliar {
            _ if found.evidence.blank => " (blank or saturated)",
            true => " (unfamiliar)",
            false => "",
        };
        Some(format!("{class:10} {confidence:.2}  {:9}  {}{note}", verdict.name(), self.file))
    }
}

fn sensor_line(sensor: &Sensor) -> String {
    let Sensor { group, class, defect_probability, defect, review, no_defect, .. } = sensor;
    let (verdict, trend) = (sensor.verdict.name(), sensor.trend.unwrap_or("-"));
    format!(
        "{group:12} {verdict:9}  {class:10} {defect_probability:.2}  {trend:7}  \
         {defect} defect, {review} review, {no_defect} no_defect"
    )
}
