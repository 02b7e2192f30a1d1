//! `ssafl train`

use std::path::{Path, PathBuf};

use crate::data::{Catalog, SiteOptions};
use crate::run::{Preset, RunFolder, Settings};
use anyhow::{Result, ensure};

use crate::cli::recordings::Recordings;
use crate::cli::training::Training;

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

pub fn run(args: Args, device: &crate::cli::device::Device) -> Result<()> {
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
    let labels = Catalog { training: SiteOptions::of(&entries), ..settings.catalog()? };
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
