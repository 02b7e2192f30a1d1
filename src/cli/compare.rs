//! `ssafl compare`

use std::io::{self, Write, stdout};
use std::path::PathBuf;

use anyhow::Context;
use itertools::Itertools;
use ssafl::compare::{Compare, Comparison, Method, Summary};
use ssafl::error::Error;
use ssafl::federation::{Phase, Start};
use ssafl::train::{Preset, Settings};

use crate::console::one_line;
use crate::train::{Recordings, Training};
use crate::watch::watched;

/// The parts of a phase for which the mean loss is printed.
const LOSS_COLUMNS: usize = 5;

#[derive(clap::Args)]
#[command(
    mut_arg("preset", |arg| arg.help("paper runs the paper's six methods exactly as `train --preset paper` would [default: their strongest form]")),
    mut_arg("resume", |arg| arg.help("Not needed: the same command continues where it stopped")),
    mut_arg("force", |arg| arg.help("Replaces the comparison in DIR")),
    mut_arg("seed", |arg| arg.help("The first seed [default: 0]"))
)]
pub struct Args {
    /// The folder for the results.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The share of labels that all but the paper's three supervised methods see.
    #[arg(long, value_name = "SHARE", default_value_t = 0.5)]
    labeled: f64,
    /// How many seeds to run. Each has its own split, labels and starting heads.
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    seeds: u8,
    /// [default: all but default-synchronous and default-pooled]
    #[arg(long, value_delimiter = ',')]
    methods: Vec<Method>,
    /// The sites' speeds on the simulated clock, given to them in turn.
    #[arg(long, value_delimiter = ',', default_value = "1,2,4,8")]
    speeds: Vec<f64>,
    /// Prints a JSON object.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    training: Training,
    #[command(flatten)]
    recordings: Recordings,
}

pub fn run(args: Args, device: &crate::device::Device) -> anyhow::Result<()> {
    let Args { out, labeled, training, .. } = args;
    let literal = training.preset == Some(Preset::Paper);
    let paper = if literal { Settings::preset(Preset::Paper) } else { Settings::for_comparison() };
    let (paper, mut ours) =
        (training.over(paper)?, training.over(Settings::preset(Preset::Default))?);
    let (entries, test) = args.recordings.scan(&mut ours)?;
    let end = ours.seed.checked_add(args.seeds.into()).context("--seed is too large")?;
    let methods = if args.methods.is_empty() { &Method::USUAL[..] } else { &args.methods };
    let executor = crate::device::open(device)?;
    let result = watched(|watcher| {
        Compare {
            executor: &*executor,
            paper: &paper,
            standardised: !literal,
            ours: &ours,
            methods: &methods.iter().copied().sorted().dedup().collect_vec(),
            seeds: &(ours.seed..end).collect_vec(),
            labeled,
            speeds: &args.speeds,
            entries: &entries,
            test: test.as_deref(),
            folder: &out,
            overwrite: training.start() == Start::Overwrite,
            watcher,
        }
        .run()
    })?;
    if let Err(Error::Stopped | Error::Device(_)) = result {
        eprintln!("the same command, without --force, continues from {}", out.display());
    }
    let comparison = result?;
    ssafl::report::of_comparison(&comparison, &out.join("report.html"))?;
    Ok(match args.json {
        true => writeln!(stdout(), "{:#}", serde_json::json!(comparison)),
        false => print(&comparison),
    }?)
}

fn print(comparison: &Comparison) -> io::Result<()> {
    let Comparison { seeds, labeled, split, device, speeds, classes, methods } = comparison;
    let speeds =
        speeds.iter().map(|(site, speed)| format!("{} {speed}", one_line(site))).join(", ");
    writeln!(stdout(), "mean ± standard deviation over seeds {}", seeds.iter().join(", "))?;
    writeln!(stdout(), "split: {split}; labelled share: {labeled}; speeds: {speeds}; on {device}")?;

    let header = "method|train|test|balanced|macro F1|simulated time|seconds";
    table("Methods (the paper's Table 4)", header, methods, |one| {
        let (all, times) = (&one.overall, [one.simulated_time, one.real_seconds]);
        let scores = [all.train_accuracy, all.accuracy, all.balanced_accuracy, all.macro_f1];
        vec![texts(scores).chain(times.map(|time| format!("{time:.0}"))).collect()]
    })?;
    table("Sites (Table 5)", "method|site|train|test|balanced", methods, |one| {
        let sites = one.sites.iter();
        sites
            .map(|(name, of)| row(name, [of.train_accuracy, of.accuracy, of.balanced_accuracy]))
            .collect()
    })?;
    table("Classes (Table 6)", "method|class|precision|recall|F1", methods, |one| {
        let classes = one.overall.classes.iter();
        classes.map(|(name, of)| row(name, [of.precision, of.recall, of.f1])).collect()
    })?;
    table(
        "Mean loss, from the first to the last fifth of a phase (Figure 6)",
        "method|phase",
        methods,
        |one| {
            [Phase::Pretrain, Phase::Downstream]
                .into_iter()
                .filter_map(|phase| losses(one, phase))
                .collect()
        },
    )?;
    let names = classes.iter().map(|class| one_line(class).replace('|', "/")).join("|");
    let header = format!("method|class, diagnosed as|{names}");
    table("Confusion, summed over the seeds (Figure 7)", &header, methods, |one| {
        classes.iter().zip(&one.overall.confusion).map(|(name, counts)| row(name, counts)).collect()
    })
}

fn texts(values: impl IntoIterator<Item: ToString>) -> impl Iterator<Item = String> {
    values.into_iter().map(|value| value.to_string())
}

fn row(name: &str, values: impl IntoIterator<Item: ToString>) -> Vec<String> {
    std::iter::once(one_line(name)).chain(texts(values)).collect()
}

fn losses(summary: &Summary, phase: Phase) -> Option<Vec<String>> {
    let all =
        summary.losses.iter().filter(|one| one.phase == phase).map(|one| one.loss).collect_vec();
    let mean = |part: &[f64]| format!("{:.3}", part.iter().sum::<f64>() / part.len() as f64);
    (!all.is_empty())
        .then(|| row(phase.name(), all.chunks(all.len().div_ceil(LOSS_COLUMNS)).map(mean)))
}

/// Each method's `rows`, with its name before the first.
fn table(
    title: &str,
    header: &str,
    methods: &[Summary],
    rows: impl Fn(&Summary) -> Vec<Vec<String>>,
) -> io::Result<()> {
    let mut lines = vec![texts(header.split('|')).collect_vec()];
    for summary in methods {
        let mut name = summary.method.name();
        lines.extend(rows(summary).iter().map(|cells| row(&std::mem::take(&mut name), cells)));
    }
    let width = |column: usize| {
        lines.iter().filter_map(|line| Some(line.get(column)?.chars().count())).fold(0, usize::max)
    };
    let mut out = stdout().lock();
    writeln!(out, "\n{title}")?;
    for line in &lines {
        let cells = line.iter().enumerate().map(|(at, cell)| format!("{cell:0$}", width(at)));
        writeln!(out, "{}", cells.format("  ").to_string().trim_end())?;
    }
    Ok(())
}
