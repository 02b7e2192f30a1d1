//! `ssafl train`, and the part of it that `demo` shares.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ssafl::data::{Catalog, Entry, Form, SiteForms, Split};
use ssafl::error::Error;
use ssafl::federation::{Job, Start};
use ssafl::model::Backbone;
use ssafl::train::{InputKind, Preset, RunFolder, Settings};

use crate::watch::watched;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the model, the settings and the checkpoint.
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Starts from this run's model, and keeps its test and validation recordings apart.
    #[arg(long, value_name = "RUN", conflicts_with_all = ["weights", "backbone", "input"])]
    from: Option<PathBuf>,
    /// A manifest whose classes label DATA's recordings, or add to them. May be repeated.
    #[arg(long, value_name = "MANIFEST")]
    labels: Vec<PathBuf>,
    /// Trains on all labels and holds nothing out. With --from, that run's calibration stays.
    #[arg(long = "final", conflicts_with_all = ["holdout", "max_miss"])]
    all_labels: bool,
    #[command(flatten)]
    training: Training,
    #[command(flatten)]
    recordings: Recordings,
}

#[derive(clap::Args)]
pub struct Recordings {
    /// DATA/SITE/CLASS/file or, for one site, DATA/CLASS/file; or a manifest. The class `unlabeled` has no labels.
    data: PathBuf,
    /// Scores on this folder instead of a share of DATA.
    #[arg(long, value_name = "DATA", conflicts_with = "holdout")]
    test: Option<PathBuf>,
    /// Deals a one-site folder out to N simulated sites.
    #[arg(long, value_name = "N")]
    sites: Option<u16>,
    /// Reads a group and a date from each file name, as in '{group}_{date}_{channel}'.
    #[arg(long, value_name = "PATTERN")]
    name_pattern: Option<String>,
    /// group, date or random [default: the strictest that the data allows]
    #[arg(long)]
    split: Option<Split>,
    /// The share to hold out for testing [default: 0.1]
    #[arg(long, value_name = "SHARE")]
    holdout: Option<f64>,
    /// Goes on without the files that cannot be read.
    #[arg(long)]
    skip_unreadable: bool,
    #[command(flatten)]
    form: Form,
}

#[derive(clap::Args)]
pub struct Training {
    /// [default: default]
    #[arg(long)]
    pub preset: Option<Preset>,
    /// A TOML file of settings, laid over the preset.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One setting, as in --set pretrain.rounds=8. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    #[arg(long)]
    backbone: Option<Backbone>,
    #[arg(long)]
    input: Option<InputKind>,
    /// A safetensors file with timm's names, or none for random weights [default: download timm's]
    #[arg(long, value_name = "FILE|none")]
    weights: Option<String>,
    /// The largest share of defects that may end as no_defect [default: 0.05]
    #[arg(long, value_name = "SHARE")]
    max_miss: Option<f64>,
    /// Continues from RUN's checkpoint, with RUN's settings.
    #[arg(long, conflicts_with = "force")]
    pub resume: bool,
    /// Replaces the run in RUN.
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, device: &crate::device::Device) -> Result<()> {
    let folder = RunFolder::new(&args.out);
    let mut settings = match args.from.filter(|_| !args.training.resume) {
        Some(earlier) => {
            args.training.over(going_on_from(&earlier, &args.out, args.training.preset)?)?
        }
        None => args.training.settings(&folder, "")?,
    };
    if args.all_labels {
        settings.data.holdout = 0.0;
    }
    let (mut entries, test) = args.recordings.scan(&mut settings)?;
    let labels = Catalog { training: SiteForms::of(&entries), ..settings.catalog()? };
    args.labels.iter().try_for_each(|manifest| labels.relabel(&mut entries, manifest))?;
    args.training.run(device, &settings, &entries, test.as_deref(), &folder, true)
}

/// An earlier run's settings, starting from its model, which needs no more pretraining.
fn going_on_from(earlier: &Path, out: &Path, preset: Option<Preset>) -> Result<Settings> {
    let run = RunFolder::new(earlier);
    let sites = run.model()?.description.sites.len();
    ensure!(
        sites < 2,
        "{}: each site has its own model\nhint: train anew, without --from",
        earlier.display()
    );
    let earlier = earlier.canonicalize()?;
    ensure!(
        !out.canonicalize().is_ok_and(|out| out == earlier),
        "--from and --out are one folder\nhint: choose another --out"
    );
    let mut settings =
        preset.map_or_else(|| run.settings(), |preset| Ok(Settings::preset(preset)))?;
    (settings.weights, settings.pretrain.rounds) = (earlier.display().to_string(), 0);
    Ok(settings)
}

impl Recordings {
    /// Lays the flags over `settings`, and lists the data and the separate test data.
    pub fn scan(self, settings: &mut Settings) -> Result<(Vec<Entry>, Option<Vec<Entry>>)> {
        let own = &mut settings.data;
        own.deal_to = self.sites.map(usize::from).or(own.deal_to);
        own.name_pattern = self.name_pattern.or(own.name_pattern.take());
        own.split = self.split.or(own.split);
        own.holdout = self.holdout.unwrap_or(own.holdout);
        own.skip_unreadable |= self.skip_unreadable;
        own.form = self.form.over(&own.form);
        let catalog = settings.catalog()?;
        let entries = catalog.scan(&self.data)?;
        let for_test = Catalog { training: SiteForms::of(&entries), name_pattern: None, ..catalog };
        let test = self.test.map(|test| for_test.scan(&test)).transpose()?;
        Ok((entries, test))
    }
}

impl Training {
    /// The preset with `own` TOML over it, or a resumed run's settings; then the file and the flags.
    pub fn settings(&self, folder: &RunFolder, own: &str) -> Result<Settings> {
        self.over(match self.preset {
            None if self.resume => folder.settings()?,
            preset => Settings::preset(preset.unwrap_or(Preset::Default)).with(own)?,
        })
    }

    /// `settings` with the file and the flags laid over them.
    pub fn over(&self, mut settings: Settings) -> Result<Settings> {
        if let Some(path) = &self.config {
            let place = || path.display().to_string();
            settings = settings
                .with(&std::fs::read_to_string(path).with_context(place)?)
                .with_context(place)?;
        }
        for setting in &self.set {
            let (key, value) = setting
                .split_once('=')
                .with_context(|| format!("--set {setting}: expected KEY=VALUE"))?;
            // A shell has taken the quotes off a word.
            let value = value.trim().parse().unwrap_or_else(|_| toml::Value::from(value.trim()));
            settings = settings.with(&format!("{key} = {value}"))?;
        }
        settings.verdict.max_miss = self.max_miss.unwrap_or(settings.verdict.max_miss);
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.backbone = self.backbone.unwrap_or(settings.backbone);
        settings.input = self.input.unwrap_or(settings.input);
        settings.weights = self.weights.clone().unwrap_or(settings.weights);
        Ok(settings)
    }

    pub fn start(&self) -> Start {
        match (self.resume, self.force) {
            (true, _) => Start::Resume,
            (_, true) => Start::Overwrite,
            _ => Start::New,
        }
    }

    /// Trains, writes the report and prints the scores. `kept` says whether the folder outlives
    /// the command.
    pub fn run(
        &self,
        device: &crate::device::Device,
        settings: &Settings,
        entries: &[Entry],
        test: Option<&[Entry]>,
        folder: &RunFolder,
        kept: bool,
    ) -> Result<()> {
        let (executor, start) = (&*crate::device::open(device)?, self.start());
        let result = watched(|watcher| {
            let outcome =
                Job { executor, settings, entries, test, folder, start, watcher }.run()?;
            ssafl::report::of_run(executor, folder, &outcome, watcher).map(|()| outcome)
        })?;
        let place = folder.path().display();
        if kept
            && matches!(result, Err(Error::Stopped | Error::Device(_)))
            && folder.checkpoint().exists()
        {
            eprintln!("{place} has a checkpoint; the same command with --resume continues from it");
        }
        if let Err(error @ Error::Unreadable(_)) = &result {
            anyhow::bail!("{error}\nto train on the rest, pass --skip-unreadable");
        }
        let outcome = result?;
        if let Some(evaluation) = &outcome.evaluation {
            crate::evaluate::print(evaluation)?;
        }
        if kept {
            let report = folder.report_file();
            writeln!(
                stdout(),
                "\nthe model is in {place}, and the report is {}",
                report.display()
            )?;
        }
        Ok(())
    }
}
