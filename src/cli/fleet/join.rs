//! `ssafl fleet join`

use std::io::{Write, stdout};
use std::path::PathBuf;

use ssafl::data::{Catalog, Form, SiteForms, Split};
use ssafl::error::Error;
use ssafl::fleet::{Bundle, Participant};
use ssafl::train::{RunFolder, Settings, Work};

use crate::watch::watched;

#[derive(clap::Args)]
pub struct Args {
    /// This site's folder from DIR/sites.
    bundle: PathBuf,
    /// This site's recordings, as DATA/CLASS/file or a manifest. They never leave this machine.
    data: PathBuf,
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
    /// Scores the final model on this folder, and holds nothing out.
    #[arg(long, value_name = "DATA", conflicts_with_all = ["split", "holdout"])]
    test: Option<PathBuf>,
    /// As for `train`.
    #[arg(long, value_name = "PATTERN")]
    name_pattern: Option<String>,
    /// As for `train` [default: the coordinator's]
    #[arg(long)]
    split: Option<Split>,
    /// As for `train` [default: the coordinator's]
    #[arg(long, value_name = "SHARE")]
    holdout: Option<f64>,
    /// Goes on without the files that cannot be read.
    #[arg(long)]
    skip_unreadable: bool,
    /// Changes nothing: a site always resumes.
    #[arg(long, conflicts_with = "force", hide = true)]
    resume: bool,
    /// Replaces the run in RUN.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    form: Form,
}

pub fn run(args: Args, device: &crate::device::Device) -> anyhow::Result<()> {
    let bundle = &Bundle::open(&args.bundle)?.dialling(&args.nats);
    let name_pattern = args.name_pattern.as_deref().map(str::parse).transpose()?;
    let catalog = Catalog { flags: args.form.clone(), name_pattern, ..Catalog::default() };
    let entries = &catalog.scan(&args.data)?;
    let for_test = Catalog { training: SiteForms::of(entries), name_pattern: None, ..catalog };
    let test = args.test.as_ref().map(|test| for_test.scan(test)).transpose()?;
    let adjust = &|settings: &mut Settings| {
        let own = settings.sites.entry(bundle.name.clone()).or_default();
        (own.batch, own.work) = (args.batch.or(own.batch), args.epochs.or(own.work));
        settings.data.name_pattern = args.name_pattern.clone();
        settings.data.split = args.split.or(settings.data.split);
        settings.data.holdout = args.holdout.unwrap_or(settings.data.holdout);
        settings.data.skip_unreadable |= args.skip_unreadable;
        settings.data.form = args.form.clone();
    };
    let (executor, folder) = (&*crate::device::open(device)?, &RunFolder::new(&args.out));
    let (test, overwrite) = (test.as_deref(), args.force);
    let result = watched(|watcher| {
        Participant { executor, bundle, entries, test, adjust, folder, overwrite, watcher }.join()
    })?;
    if let Err(Error::Stopped | Error::Device(_)) = result {
        eprintln!("the same command, without --force, goes on from here");
    }
    if let Err(error @ Error::Unreadable(_)) = &result {
        anyhow::bail!("{error}\nto join with the rest, pass --skip-unreadable");
    }
    if let Some(evaluation) = result?.and_then(|outcome| outcome.evaluation) {
        crate::evaluate::print(&evaluation)?;
    }
    Ok(writeln!(stdout(), "\nthe model is in {}", args.out.display())?)
}
