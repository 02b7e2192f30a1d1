//! `ssafl fleet serve`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use crate::error::Error;
use crate::fleet::Coordinator;
use crate::run::RunFolder;

use crate::cli::console::watched;
use crate::cli::training::Training;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that `fleet init` made.
    dir: PathBuf,
    /// The folder for the model, the settings and the coordinator's state.
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// A server or cluster that runs already [default: start nats-server, unless DIR has a cluster]
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    nats: Vec<String>,
    /// The model's classes [default: those of the sites that are there when the run begins]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    classes: Vec<String>,
    /// Begins without the missing sites this long after the latest one joined.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    wait: u32,
    /// Ends this long after the run [default: once every site has the final model]
    #[arg(long, value_name = "SECONDS")]
    linger: Option<u32>,
    /// Keeps every update, for `fleet replay`.
    #[arg(long)]
    keep_updates: bool,
    #[command(flatten)]
    training: Training,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (folder, start) = (&RunFolder::new(&args.out), args.training.start());
    let settings = &args.training.settings(&args.out, "")?;
    let result = watched(|watcher| {
        let coordinator = Coordinator {
            fleet: &args.dir,
            servers: &args.nats,
            settings,
            classes: &args.classes,
            folder,
            start,
            keep_updates: args.keep_updates,
            wait: Duration::from_secs(args.wait.into()),
            linger: args
                .linger
                .map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into())),
            watcher,
        };
        coordinator.serve()
    })?;
    if let Err(Error::Stopped) = result {
        log!("the same command with --resume goes on from here");
    }
    result?;
    crate::report::of_coordinator(folder)?;
    Ok(match settings.downstream.federated {
        true => writeln!(stdout(), "the model is in {}", args.out.display()),
        false => writeln!(stdout(), "pretraining is done, and each site trains its own model"),
    }?)
}
