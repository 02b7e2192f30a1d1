//! The flags that say how to train, and the run that `train` and `demo` make of them.

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::data::Entry;
use crate::error::Error;
use crate::kernels::Backbone;
use crate::run::{InputKind, Job, Preset, RunFolder, Settings, Start};
use anyhow::{Context, Result};

use crate::cli::watch::watched;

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
        device: &crate::cli::device::Device,
        settings: &Settings,
        entries: &[Entry],
        test: Option<&[Entry]>,
        folder: &RunFolder,
        kept: bool,
    ) -> Result<()> {
        let device = crate::cli::device::open(device)?;
        let (executor, start) = (device.executor(), self.start());
        let result = watched(|watcher| {
            let outcome =
                Job { executor, settings, entries, test, folder, start, watcher }.run()?;
            crate::report::of_run(executor, folder, &outcome, watcher).map(|()| outcome)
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
            crate::cli::scores::print(evaluation)?;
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
