//! `ssafl diagnose`

mod rows;

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail};
use rows::Rows;
use serde::Serialize;

use crate::data::{Catalog, Entry, NamePattern, ReadOptions};
use crate::pipeline::{Case, Diagnosis, Event, Model, Sensor, Verdict, Watcher, sensors};

use crate::cli::console::shown;
use crate::cli::flags::with_flags;
use crate::cli::output::report_file;

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Group,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Defect,
    /// Or defect.
    Review,
}

/// Every file was diagnosed, and a verdict is as bad as `--fail-on` names.
#[derive(Debug)]
pub struct Alarm(Verdict);

impl std::error::Error for Alarm {}

impl std::fmt::Display for Alarm {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the worst verdict is {}", self.0.name())
    }
}

#[derive(clap::Args)]

pub struct Args {
    /// A run's folder, its model file, or builtin for the model that learned from simulation.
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
    /// Exits with 3 if a row has this verdict or a worse one.
    #[arg(long, value_name = "VERDICT")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    reading: ReadOptions,
}

#[derive(Serialize)]
struct Answer<'a> {
    file: String,
    group: Option<&'a str>,
    date: Option<&'a str>,
    #[serde(flatten)]
    diagnosis: Option<&'a Diagnosis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn run(args: Args, device: &crate::cli::device::Device) -> Result<()> {
    let model = Model::open(&args.run)?.reading_with(args.reading.clone());
    let model = args.site.as_deref().into_iter().fold(model, Model::of_site);
    let (entries, by_group) = (args.entries(&model)?, args.by.is_some());
    let cells = entries.len() * model.run.model.description.cells();
    let device = crate::cli::device::open_for(device, cells)?;
    let mut diagnoser = shown(|watcher| model.load(&device, watcher))?;
    let mut rows = Rows::new(args.json, args.csv, by_group, model.classes())?;
    let (mut cases, mut errors) = (Vec::new(), Vec::new());
    let mut worst = Verdict::NoDefect;
    let found = |entry: &Entry, result: crate::pipeline::Result<Diagnosis>| {
        let error = result.as_ref().err().map(|error| with_flags(&error.to_string()));
        let (file, group, diagnosis) =
            (entry.source.name(), entry.group.as_deref(), result.as_ref().ok());
        let date = diagnosis.map_or(entry.date.as_deref(), |found| found.date(entry));
        let answer = Answer { file, group, date, diagnosis, error };
        if !by_group {
            worst = diagnosis.map_or(worst, |found| worst.min(found.verdict));
            rows.push(&answer, answer.line())?;
        }
        errors.extend(answer.error);
        let kept = result.ok().filter(|_| by_group || args.report.is_some());
        cases.extend(kept.map(|diagnosis| Case { entry: entry.clone(), diagnosis }));
        anyhow::Ok(())
    };
    // Answers are printed as they come, so on a terminal they are the progress.
    let with_bar = by_group || !stdout().is_terminal();
    shown(|watcher| {
        let tell = &|event| {
            if with_bar || !matches!(event, Event::Stage { .. }) {
                (watcher.tell)(event)
            }
        };
        diagnoser.diagnose_files(&entries, Watcher { tell, ..watcher }, found)
    })?;
    if by_group {
        for sensor in sensors(&cases) {
            worst = worst.min(sensor.verdict);
            rows.push(&sensor, Some(sensor_line(&sensor)))?;
        }
    }
    rows.finish()?;
    if let Some(out) = &args.report {
        model.report_diagnoses(&cases, &errors, out)?;
        log!("the report is {}", out.display());
    }
    match (args.fail_on, worst) {
        _ if !errors.is_empty() => Err(crate::error::Error::Unreadable(errors).into()),
        (Some(_), Verdict::Defect) | (Some(FailOn::Review), Verdict::Review) => bail!(Alarm(worst)),
        _ => Ok(()),
    }
}

impl Args {
    fn entries(&self, model: &Model) -> Result<Vec<Entry>> {
        let from_names =
            self.by.is_some() && !self.paths.iter().all(|path| Catalog::is_manifest(path));
        let pattern =
            self.name_pattern.clone().or_else(|| from_names.then(|| model.name_pattern())?);
        let entries = model.list_files(&self.paths, pattern)?;
        let has_no_group = |entry: &&Entry| entry.group.is_none() && !entry.source.is_misnamed();
        if let Some(entry) = entries.iter().find(has_no_group).filter(|_| self.by.is_some()) {
            bail!(
                "{} has no group\nhint: pass a --name-pattern such as '{{group}}_{{date}}', or a manifest with a group column",
                entry.source.name()
            );
        }

        Ok(entries)
    }
}

impl Answer<'_> {
    /// Errors are listed at the end instead.
    fn line(&self) -> Option<String> {
        let found @ Diagnosis { class, confidence, verdict, .. } = self.diagnosis?;
        let others = found.sources.iter().skip(1).map(|source| format!("also {source}"));
        let learned = found.learned_from.map(|from| from.to_string());
        let note = bracketed(others.chain(found.reason.clone()).chain(learned));
        Some(format!("{class:10} {confidence:.2}  {:9}  {}{note}", verdict.name(), self.file))
    }
}

/// Each note in brackets, after a space.
fn bracketed(notes: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    notes.into_iter().map(|note| format!(" ({note})")).collect()
}

fn sensor_line(sensor: &Sensor) -> String {
    let Sensor { group, class, defect_probability, defect, review, no_defect, .. } = sensor;
    let (verdict, trend) = (sensor.verdict.name(), sensor.trend.unwrap_or("-"));
    format!(
        "{group:12} {verdict:9}  {class:10} {defect_probability:.2}  {trend:7}  \
         {defect} defect, {review} review, {no_defect} no_defect{}",
        bracketed(
            sensor
                .reason
                .clone()
                .into_iter()
                .chain(sensor.learned_from.map(|from| from.to_string()))
        )
    )
}
