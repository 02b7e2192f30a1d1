//! `ssafl fleet status`

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::federation::{CONTRADICTS, OUTVOTED};
use crate::fleet::Status;
use indicatif::HumanDuration;

use crate::cli::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that `fleet init` made.
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Prints a JSON object.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (status, mut out) = (Status::read(&args.dir)?, stdout().lock());
    if args.json {
        return Ok(writeln!(out, "{:#}", serde_json::json!(status))?);
    }
    let stage = format!("{:?}", status.stage).to_lowercase();
    let done = status.rounds.map(|rounds| format!(", {} of {rounds} updates", status.version));
    let serving = if status.serving { "" } else { "; the coordinator is not running" };
    writeln!(out, "{stage}{}{serving}\n", done.unwrap_or_default())?;
    let width = status.sites.iter().map(|site| site.name.chars().count()).fold(4, usize::max);
    writeln!(out, "{:width$}  last contact  updates  staleness   share  final model", "site")?;
    for site in &status.sites {
        let contact = site
            .silent_for()
            .map_or("never".into(), |time| format!("{:#} ago", HumanDuration(time)));
        let staleness = site.staleness.map_or("-".into(), |staleness| staleness.to_string());
        let (name, updates, share) = (printable(&site.name), site.updates, 100.0 * site.share);
        let has = if site.has_final_model { "yes" } else { "no" };
        writeln!(
            out,
            "{name:width$}  {contact:>12}  {updates:7}  {staleness:>9}  {share:5.1}%  {has}"
        )?;
        if site.contradicts {
            writeln!(out, "  {}", if site.outvoted { OUTVOTED } else { CONTRADICTS })?;
        }
        if let Some(cause) = &site.last_refusal {
            writeln!(out, "  {} refused, the last because {}", site.refused, printable(cause))?;
        }
    }
    Ok(())
}
