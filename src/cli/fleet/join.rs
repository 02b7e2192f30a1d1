//! `ssafl fleet join`

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::fleet::{Bundle, Participant};
use crate::pipeline::{Error, Settings};
use crate::run::Work;

use crate::cli::console::watched;
use crate::cli::recordings::Recordings;

#[derive(clap::Args)]
#[command(
    mut_arg("data", |arg| arg.help("This site's recordings, as DATA/CLASS/file or a manifest. They never leave this machine")),
    mut_arg("holdout", |arg| arg.help("The share to hold out for testing [default: the coordinator's]")),
    mut_arg("sites", |arg| arg.hide(true)),
)]
pub struct Args {
    /// This site's folder from DIR/sites.
    bundle: PathBuf,
    /// The folder for the model. The same command goes on with the run that it holds.
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Dials this address, such as a relay's [default: the bundle's]
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    nats: Vec<String>,
    /// Recordings in a step [default: the coordinator's]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// Passes over the recordings in a round [default: the coordinator's work]
    #[arg(long, value_name = "N", value_parser = |text: &str| Work::try_from(format!("{text} epochs")))]
    epochs: Option<Work>,
    /// Changes nothing: a site always resumes.
    #[arg(long, conflicts_with = "force", hide = true)]
    resume: bool,
    /// Replaces the run in RUN.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    recordings: Recordings,
}

pub fn run(args: Args, device: &crate::cli::device::Device) -> anyhow::Result<()> {
    let bundle = &Bundle::open(&args.bundle)?.dialling(&args.nats);
    // The data is listed before any wait for the coordinator, whose settings fill in what the flags
    // leave unsaid.
    let mut flags = Settings::default();
    flags.data.holdout = f64::NAN;
    let data = &args.recordings.scan(&mut flags)?;
    anyhow::ensure!(
        flags.data.deal_to.is_none(),
        "--sites simulates sites, and this is a real one\nhint: leave it out"
    );
    let adjust = &|settings: &mut Settings| {
        let own = settings.sites.entry(bundle.name.clone()).or_default();
        (own.batch, own.work) = (args.batch.or(own.batch), args.epochs.or(own.work));
        let (data, flags) = (&mut settings.data, flags.data.clone());
        (data.name_pattern, data.form) = (flags.name_pattern, flags.form);
        data.split = flags.split.or(data.split);
        data.holdout = if flags.holdout.is_nan() { data.holdout } else { flags.holdout };
        data.skip_unreadable |= flags.skip_unreadable;
    };
    let device = crate::cli::device::open(device)?;
    let (out, overwrite) = (&args.out, args.force);
    let result = watched(|watcher| {
        Participant { bundle, data, adjust, out, overwrite, watcher }.join(&device)
    })?;
    if let Err(Error::Stopped | Error::Device(_)) = result {
        log!("the same command, without --force, goes on from here");
    }
    crate::cli::training::print_scores(result)?;
    Ok(writeln!(stdout(), "\nthe model is in {}", args.out.display())?)
}
