//! `ssafl diagnose`

mod rows;

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail};
use rows::{Output, Rows};

use crate::data::{Catalog, Entry, NamePattern, ReadOptions};
use crate::pipeline::{Case, Day, Diagnosis, Event, Model, Sensor, Verdict, Watcher, sensors};

use crate::cli::answers::{Answer, ModelArgs, bracketed};
use crate::cli::console::shown;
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
    #[command(flatten)]
    model: ModelArgs,
    /// Recordings, folders of them, or manifests.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Gives a row for each sensor, the worst first, with its trend.
    #[arg(long)]
    by: Option<By>,
    /// Reads a group and a date from each file name [default with --by: the run's]
    #[arg(long, value_name = "PATTERN")]
    name_pattern: Option<NamePattern>,
    /// Gives the sensors' state on this day, and leaves out later recordings [default: today]
    #[arg(long, value_name = "DATE")]
    as_of: Option<Day>,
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

pub fn run(args: Args, device: &crate::cli::device::Device) -> Result<()> {
    let model = args.model.open(&args.reading)?;
    let (entries, by_group) = (args.entries(&model)?, args.by.is_some());
    let cells = entries.len() * model.run.model.description.cells();
    let device = crate::cli::device::open_for(device, cells)?;
    let mut diagnoser = shown(|watcher| model.load(&device, watcher))?;
    let out = Output { outlasts_reader: args.report.is_some() || args.fail_on.is_some() };
    let mut rows = Rows::new(out, args.json, args.csv, by_group, model.classes())?;
    let (mut cases, mut errors) = (Vec::new(), Vec::new());
    let mut worst = Verdict::NoDefect;
    let found = |entry: &Entry, result: crate::pipeline::Result<Diagnosis>| {
        let answer = Answer::new(entry, &result);
        if !by_group {
            worst = result.as_ref().map_or(worst, |found| worst.min(found.verdict));
            rows.push(&answer, answer.line())?;
        }
        errors.extend(answer.error);
        let mut kept = result.ok().filter(|_| by_group || args.report.is_some());
        // Only a report compares recordings, and the features are most of a diagnosis's memory.
        kept.iter_mut()
            .filter(|_| args.report.is_none())
            .for_each(|one| one.evidence.features = Vec::new());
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
    let sensors = sensors(&cases, args.as_of);
    for sensor in sensors.iter().filter(|_| by_group) {
        worst = worst.min(sensor.verdict);
        rows.push(sensor, Some(sensor_line(sensor)))?;
    }
    rows.finish()?;
    warn_if_all_are_silent(&sensors);
    if let Some(day) = args.as_of.filter(|_| by_group && sensors.is_empty() && !cases.is_empty()) {
        bail!("every recording is later than {day}\nhint: pass a later day to --as-of");
    }
    if let Some(out) = &args.report {
        let to_label = model.report_diagnoses(&cases, &errors, args.as_of, out)?;
        log!("the report is {}", out.display());
        to_label
            .iter()
            .for_each(|path| log!("recordings worth labelling are in {}", path.display()));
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

fn sensor_line(sensor: &Sensor) -> String {
    let Sensor { group, class, defect_probability, defect, review, no_defect, .. } = sensor;
    let (verdict, trend) = (sensor.verdict.name(), sensor.trend.unwrap_or("-"));
    let learned = sensor.learned_from.map(|from| from.to_string());
    let notes = [sensor.measurements.summary(), sensor.reason.clone(), learned];
    format!(
        "{group:12} {verdict:9}  {class:10} {defect_probability:.2}  {trend:7}  \
         {defect} defect, {review} review, {no_defect} no_defect{}",
        bracketed(notes.into_iter().flatten())
    )
}

/// Old recordings may be an archive that someone looks back on, or all that a dead system left.
fn warn_if_all_are_silent(sensors: &[Sensor]) {
    let latest = sensors.iter().filter_map(|one| one.last_date.as_deref()?.get(..10)).max();
    if let Some(day) = latest.filter(|_| sensors.iter().all(|one| one.silent_days.is_some())) {
        log!(
            "warning: no sensor has recorded since {day}; for their state then, pass --as-of {day}"
        );
    }
}
