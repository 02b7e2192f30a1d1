//! `cargo bench --bench accuracy -- [ROW]...`: the default and its stages, on simulated fleets.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::path::PathBuf;

use clap::Parser;
use itertools::Itertools;
use ssafl::compare::{Attempt, Fold, Method, Spread, Trial};
use ssafl::data::{Entry, simulator};
use ssafl::pipeline::{Dataset, Device, Result, Settings, Watcher};

/// Fresh test recordings of each site and class: 2,000 in all.
const TESTS: usize = 100;
const CLASSES: [&str; 5] = ["corona", "floating", "noise", "particle", "void"];
/// Each site, with the classes that it has no recordings of in the rows that say so.
const SITES: [(&str, [&str; 2]); 4] = [
    ("site-1", ["corona", "floating"]),
    ("site-2", ["noise", "particle"]),
    ("site-3", ["corona", "void"]),
    ("site-4", ["floating", "particle"]),
];
const UNEQUAL: &str = "sites = { site-2.speed = 2, site-3.speed = 4, site-4.speed = 8 }";

#[derive(Parser)]
struct Args {
    /// [default: all]
    rows: Vec<String>,
    /// The simulator's. An ablation takes the first three.
    #[arg(long, value_delimiter = ',', default_value = "5,6,7,8,9")]
    seeds: Vec<u32>,
    /// Where results are kept; those already there are not run again.
    #[arg(long, default_value = "target/accuracy")]
    out: PathBuf,
    /// TOML to lay over every row's settings.
    #[arg(long, default_value = "")]
    set: String,
    /// Runs on the best adapter, and not on the CPU.
    #[arg(long)]
    gpu: bool,
    /// Prints what is in --out, and runs nothing.
    #[arg(long)]
    show: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

struct Row {
    name: &'static str,
    method: Method,
    labeled: f32,
    settings: String,
    keeps: fn(&Entry) -> bool,
    ablation: bool,
}

fn rows() -> Vec<Row> {
    let row = |name, method, labeled, settings: &str| {
        let settings = settings.into();
        Row { name, method, labeled, settings, keeps: |_| true, ablation: false }
    };
    let half = |name, settings| row(name, Method::Default, 0.5, settings);
    let tenth = |name, settings| row(name, Method::Default, 0.1, settings);
    let ablation = |name, settings| Row { ablation: true, ..tenth(name, settings) };
    // The sites' 15 updates in the time of the slowest one's round, for under half of 100 rounds.
    let half_the_time = format!("{UNEQUAL}\ndownstream.rounds = 700");
    let uncorrected = half("lacking-uncorrected", "transfer.drift_correction = 0");
    vec![
        half("half", ""),
        tenth("tenth", ""),
        row("half-paper", Method::AsynchronousSelfSupervised, 0.5, ""),
        row("tenth-paper", Method::AsynchronousSelfSupervised, 0.1, ""),
        Row { keeps: |entry| entry.class.is_some(), ..tenth("tenth-labels-only", "") },
        row("half-pooled", Method::DefaultPooled, 0.5, ""),
        row("tenth-pooled", Method::DefaultPooled, 0.1, ""),
        half("one-fast", "sites.site-1.speed = 10"),
        Row { keeps: is_not_lacking, ..half("lacking", "") },
        row("unequal-synchronous", Method::DefaultSynchronous, 0.5, UNEQUAL),
        half("unequal-asynchronous", &half_the_time),
        ablation("no-simulated-samples", "transfer.simulated = 0"),
        ablation("no-label-propagation", "transfer.label_propagation = false"),
        ablation("fine-tuning", "downstream.frozen = false"),
        Row { ablation: true, ..row("no-federation", Method::Alone, 0.1, "") },
        Row { keeps: is_not_lacking, ablation: true, ..uncorrected },
    ]
}

fn is_not_lacking(entry: &Entry) -> bool {
    let lacks = |(site, classes): &(&str, [&str; 2])| {
        entry.site == *site && classes.contains(&entry.class.as_deref().unwrap_or_default())
    };
    !SITES.iter().any(lacks)
}

impl Row {
    fn train(&self, seed: u32) -> Vec<Entry> {
        // A hidden label is looked up, so that a class can be missing from the unlabelled ones too.
        let [all, seen] = [1.0, self.labeled].map(|share| simulator::fleet(seed.into(), share));
        let kept =
            all.iter().zip(seen).filter(|(all, seen)| (self.keeps)(all) && (self.keeps)(seen));
        kept.map(|(_, seen)| seen).collect()
    }

    fn recipe(&self, seed: u32, over: &str) -> Result<Settings> {
        let recipe = match self.method.is_the_papers() {
            true => Settings::for_comparison(),
            false => Settings::default(),
        };
        recipe.with(&format!("seed = {seed}\ndata.holdout = 0"))?.with(&self.settings)?.with(over)
    }

    fn print(&self, trials: &[Trial]) {
        let spread = |of: &dyn Fn(&Trial) -> f64| Spread::of(trials.iter().map(of));
        let accuracy = |site| spread(&|trial| trial.scores(site, &CLASSES).0.balanced_accuracy);
        let mean = |spread: Spread| spread.mean.unwrap_or(f64::NAN);
        let sites = SITES.map(|(site, _)| format!("{:.3}", mean(accuracy(Some(site))))).join(" ");
        let recall = |site, class| {
            let at = CLASSES.binary_search(&class).expect("a simulated class");
            mean(spread(&|trial| trial.scores(Some(site), &CLASSES).1[at].recall))
        };
        let lacked =
            SITES.iter().flat_map(|&(site, classes)| classes.map(|class| recall(site, class)));
        let (all, lowest) = (accuracy(None), lacked.fold(1.0, f64::min));
        let (name, seeds, time) = (self.name, trials.len(), mean(spread(&Trial::simulated_time)));
        println!("| {name} | {seeds} | {all:.4} | {sites} | {lowest:.3} | {time:.0} |");
    }
}

fn main() -> anyhow::Result<()> {
    let (args, mut rows) = (Args::parse(), rows());
    let names = rows.iter().map(|row| row.name).collect_vec();
    let known = args.rows.iter().all(|row| names.contains(&row.as_str()));
    anyhow::ensure!(known, "the rows are {}", names.join(", "));
    rows.retain(|row| args.rows.is_empty() || args.rows.iter().any(|name| name == row.name));
    let device = if args.gpu { Device::gpu(None)? } else { Device::cpu() };

    println!("{}\n", device.name());
    println!(
        "| Row | Seeds | Balanced accuracy | At each site | Lowest recall of the classes in SITES | Simulated time |"
    );
    println!("|---|---|---|---|---|---|");
    let (mut folds, watcher) = (HashMap::new(), Watcher::NONE);
    for row in rows {
        let mut trials = Vec::new();
        for &seed in args.seeds.iter().take(if row.ablation { 3 } else { usize::MAX }) {
            let folder = &args.out.join(format!("{}-{seed}", row.name));
            let recipe = &row.recipe(seed, &args.set)?;
            if !args.show && Trial::stored(folder)?.is_none() {
                let fold = match folds.entry(seed) {
                    Slot::Occupied(slot) => slot.into_mut(),
                    Slot::Vacant(slot) => {
                        let entries = simulator::fleet(seed.into(), 1.0);
                        let test = Some(simulator::balanced(seed.into(), TESTS));
                        slot.insert(Fold::new(recipe, &Dataset { entries, test }, watcher)?)
                    }
                };
                let (method, train) = (row.method, &row.train(seed));
                let standardised = method.is_the_papers();
                Attempt { method, recipe, standardised, fold, train, folder, watcher }
                    .run(&device)?;
            }
            trials.extend(Trial::stored(folder)?);
        }
        row.print(&trials);
    }
    Ok(())
}
