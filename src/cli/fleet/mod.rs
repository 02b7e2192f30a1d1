//! `ssafl fleet`

mod join;
mod serve;
mod status;

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::fleet::{self, Fleet};
use crate::run::RunFolder;

const RELOAD: &str = "a running `fleet serve` follows by itself; any server that it did not start \
                      needs its new accounts.conf and a restart";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Makes a fleet's certificate authority, NATS configuration and a bundle for each site.
    Init {
        /// A new or empty folder.
        dir: PathBuf,
        /// The server's name or address, with a port if not 4222. Three or more make a cluster.
        #[arg(
            long,
            required = true,
            value_name = "NAME[:PORT[:ROUTE_PORT]]",
            value_delimiter = ','
        )]
        host: Vec<String>,
        /// The sites' names.
        #[arg(long, required = true, value_name = "A,B,C", value_delimiter = ',')]
        sites: Vec<String>,
        /// The address to listen on, such as 0.0.0.0 behind NAT [default: the host's]
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<String>,
    },
    /// Makes a bundle for one more site.
    Add { dir: PathBuf, site: String },
    /// Shuts a site out for good.
    Revoke { dir: PathBuf, site: String },
    /// Coordinates a run.
    Serve(serve::Args),
    /// Takes part in a run as a site.
    Join(Box<join::Args>),
    /// Shows each site's last contact, updates, staleness and share of the model.
    Status(status::Args),
    /// Checks that the updates kept by `serve --keep-updates` give the run's model.
    Replay { run: PathBuf },
}

pub fn run(command: Command, device: &crate::cli::device::Device) -> anyhow::Result<()> {
    let said = match command {
        Command::Serve(args) => return serve::run(args),
        Command::Join(args) => return join::run(*args, device),
        Command::Status(args) => return status::run(args),
        Command::Init { dir, host, sites, listen } => {
            let hosts = host.iter().map(|host| host.parse()).collect::<Result<_, _>>()?;
            Fleet::init(&dir, hosts, listen.as_deref(), &sites)?;
            let bundles = dir.join("sites");
            format!(
                "give each site its own folder from {}, and keep the rest here",
                bundles.display()
            )
        }
        Command::Add { dir, site } => {
            format!("the bundle is {}\n{RELOAD}", Fleet::add(&dir, &site)?.folder.display())
        }
        Command::Revoke { dir, site } => {
            Fleet::revoke(&dir, &site)?;
            format!("{site:?} is revoked\n{RELOAD}")
        }
        Command::Replay { run } => {
            format!(
                "{} updates give the stored model, bit for bit",
                fleet::replay(&RunFolder::new(&run))?
            )
        }
    };
    Ok(writeln!(stdout(), "{said}")?)
}
