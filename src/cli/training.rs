//! The flags that say how to train, and the run that `train` and `demo` make of them.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::kernels::Backbone;
use crate::pipeline::{self, Dataset, Error, Evaluation, Settings, Start};
use crate::run::{InputKind, Preset, RunFolder};

use crate::cli::console::watched;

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
    /// builtin, pretrained for ImageNet's, none for random ones, or a safetensors file with timm's names [default: builtin]
    #[arg(long, value_name = "WEIGHTS")]
    weights: Option<String>,
    /// The largest share of defects that may end as no_defect [default: 0.05]
    #[arg(long, value_name = "SHARE")]
    max_miss: Option<f64>,
    /// Continues the run in RUN with its settings, or begins one if there is none.
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Replaces the run in RUN.
    #[arg(long)]
    force: bool,
}

impl Training {
    /// Whether `out` has a run whose settings it takes. A service resumes from its first start on.
    pub fn resumes(&self, out: &Path) -> bool {
        self.resume && RunFolder::new(out).has_begun()
    }

    /// The preset with `own` TOML over it, or a resumed run's settings; then the file and the flags.
    pub fn settings(&self, out: &Path, own: &str) -> Result<Settings> {
        self.over(match self.preset {
            None if self.resumes(out) => RunFolder::new(out).settings()?,
            preset => Settings::preset(preset.unwrap_or(Preset::Default)).with(own)?,
        })
    }

    /// `settings` with the file and the flags laid over them.
    pub fn over(&self, mut settings: Settings) -> Result<Settings> {
        if let Some(path) = &self.config {
            let place = || path.display().to_string();
            settings = settings
                .merged(&std::fs::read_to_string(path).with_context(place)?)
                .with_context(place)?;
        }
        for setting in &self.set {
            let (key, value) = setting
                .split_once('=')
                .with_context(|| format!("--set {setting}: expected KEY=VALUE"))?;
            // A shell has taken the quotes off a word.
            let value = value.trim().parse().unwrap_or_else(|_| toml::Value::from(value.trim()));
            settings = settings.merged(&format!("{key} = {value}"))?;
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
        data: &Dataset,
        out: &Path,
        kept: bool,
    ) -> Result<()> {
        let (device, start, folder) =
            (crate::cli::device::open(device)?, self.start(), RunFolder::new(out));
        let result = watched(|watcher| {
            pipeline::Training { data, settings, out, start, watcher }.run(&device)
        })?;
        let (place, report) = (out.display(), folder.report_file());
        if kept
            && matches!(result, Err(Error::Stopped | Error::Device(_)))
            && folder.checkpoint().exists()
        {
            log!("{place} has a checkpoint; the same command with --resume continues from it");
        }
        print_scores(result)?;
        if kept {
            writeln!(
                stdout(),
                "\nthe model is in {place}, and the report is {}",
                report.display()
            )?;
        }
        Ok(())
    }
}

/// How a training ends, in one process or at a site.
pub fn print_scores(result: pipeline::Result<Option<Evaluation>>) -> Result<()> {
    if let Err(error @ Error::Unreadable(_)) = &result {
        anyhow::bail!("{error}\nto train on the rest, pass --skip-unreadable");
    }
    Ok(result?.iter().try_for_each(crate::cli::scores::print)?)
}
