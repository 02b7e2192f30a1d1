//! `ssafl compare`

use std::io::{self, Write, stdout};
use std::path::PathBuf;

use crate::compare::{Compare, Comparison, Method, Summary};
use crate::error::Error;
use crate::federation::Phase;
use crate::run::{Preset, Settings, Start};
use anyhow::Context;
use itertools::Itertools;

use crate::cli::console::watched;
use crate::cli::recordings::Recordings;
use crate::cli::text::one_line;
use crate::cli::training::Training;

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

pub fn run(args: Args, device: &crate::cli::device::Device) -> anyhow::Result<()> {
    let Args { out, labeled, training, .. } = args;
    let literal = training.preset == Some(Preset::Paper);
    let paper = if literal { Settings::paper() } else { Settings::for_comparison() };
    let (paper, mut ours) = (training.over(paper)?, training.over(Settings::default())?);
    let data = args.recordings.scan(&mut ours)?;
    let end = ours.seed.checked_add(args.seeds.into()).context("--seed is too large")?;
    let methods = if args.methods.is_empty() { &Method::USUAL[..] } else { &args.methods };
    let device = crate::cli::device::open(device)?;

    let result = watched(|watcher| {
        Compare {
            device: &device,
            paper: &paper,
            standardised: !literal,
            ours: &ours,
            methods: &methods.iter().copied().sorted().dedup().collect_vec(),
            seeds: &(ours.seed..end).collect_vec(),
            labeled,
            speeds: &args.speeds,
            data: &data,
            folder: &out,
            overwrite: training.start() == Start::Overwrite,
            watcher,
        }
        .run()
    })?;
    if let Err(Error::Stopped | Error::Device(_)) = result {
        log!("the same command, without --force, continues from {}", out.display());
    }
    let comparison = result?;
    crate::report::of_comparison(&comparison, &out.join("report.html"))?;
    Ok(match args.json {
        true => writeln!(stdout(), "{:#}", serde_json::json!(comparison)),
        false => print(&comparison),
    }?)
}

fn print(comparison: &Comparison) -> io::Result<()> {
    for line in comparison.conditions() {
        writeln!(stdout(), "{}", one_line(&line))?;
    }
    for one in comparison.tables() {
        table(one.title, one.head, one.rows)?;
    }
    let phases = [Phase::Pretrain, Phase::Downstream];
    let curves =
        comparison.by_method(|one| phases.iter().filter_map(|&it| losses(one, it)).collect());
    table(
        "Mean loss, from the first to the last fifth of a phase (Figure 6)",
        "method|phase",
        curves,
    )?;
    let classes = &comparison.classes;
    let names = classes.iter().map(|class| class.replace('|', "/")).join("|");
    let counts = comparison.by_method(|one| {
        classes.iter().zip(&one.overall.confusion).map(|(name, counts)| row(name, counts)).collect()
    });
    let head = format!("method|class, diagnosed as|{names}");
    table("Confusion, summed over the seeds (Figure 7)", &head, counts)
}

fn row(name: &str, values: impl IntoIterator<Item: ToString>) -> Vec<String> {
    std::iter::once(name.into()).chain(values.into_iter().map(|value| value.to_string())).collect()
}

fn losses(summary: &Summary, phase: Phase) -> Option<Vec<String>> {
    let all =
        summary.losses.iter().filter(|one| one.phase == phase).map(|one| one.loss).collect_vec();
    let mean = |part: &[f64]| format!("{:.3}", part.iter().sum::<f64>() / part.len() as f64);
    (!all.is_empty())
        .then(|| row(phase.name(), all.chunks(all.len().div_ceil(LOSS_COLUMNS)).map(mean)))
}

fn table(title: &str, head: &str, rows: Vec<Vec<String>>) -> io::Result<()> {
    let lines = [vec![head.split('|').map(String::from).collect()], rows].concat();
    let width = |column: usize| {
        lines.iter().filter_map(|line| Some(line.get(column)?.chars().count())).fold(0, usize::max)
    };
    let mut out = stdout().lock();
    writeln!(out, "\n{title}")?;
    for line in &lines {
        let padded = |(at, cell): (usize, &String)| format!("{:1$}", one_line(cell), width(at));
        writeln!(out, "{}", line.iter().enumerate().map(padded).join("  ").trim_end())?;
    }
    Ok(())
}
