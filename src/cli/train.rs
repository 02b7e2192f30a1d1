//! `ssafl train`

use std::path::PathBuf;

use crate::pipeline::Settings;
use crate::run::folder_of;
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
    let Args { out, training, .. } = args;
    let mut settings = match args.from.filter(|_| !training.resumes(&out)) {
        Some(earlier) => {
            ensure!(
                !out.canonicalize().is_ok_and(|out| folder_of(&earlier)
                    .is_some_and(|from| from.path().canonicalize().is_ok_and(|from| from == out))),
                "--from and --out are one folder\nhint: choose another --out"
            );
            let preset = training.preset.map(Settings::preset);
            training.over(
                preset.map_or_else(|| Settings::of_run(&earlier), Ok)?.starting_from(&earlier)?,
            )?
        }
        None => training.settings(&out, "")?,
    };
    if args.all_labels {
        settings.data.holdout = 0.0;
    }
    let data = args.recordings.scan(&mut settings)?;
    let data =
        args.labels.iter().try_fold(data, |data, labels| data.with_labels(labels, &settings))?;
    training.run(device, &settings, &data, &out, true)
}
