//! `ssafl demo`

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::data::simulator;
use crate::pipeline::{Dataset, Error};
use crate::run::{RunFolder, needs_imagenet};
use crate::weights::pretrained_file;

use crate::cli::training::Training;

const UNEQUAL_SITES: &str = "
sites.site-2.speed = 1.25
sites.site-3.speed = 1.5
sites.site-4.speed = 2.0";

/// Fresh test recordings of each site and class.
const TESTS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Where to keep the run. By default only its report is kept, as a temporary file.
    #[arg(long, value_name = "RUN", required_if_eq("resume", "true"))]
    out: Option<PathBuf>,
    #[command(flatten)]
    training: Training,
}

pub fn run(args: Args, device: &crate::cli::device::Device) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let out = args.out.clone().unwrap_or(scratch.path().join("demo"));
    let mut settings = args.training.settings(&out, UNEQUAL_SITES)?;
    // A checkpoint has its weights in it.
    if needs_imagenet(&settings)
        && !args.training.resumes(&out)
        && let Err(Error::Download { url, cause }) = pretrained_file(settings.backbone)
    {
        log!("warning: cannot download {url}: {cause}");
        log!("going on from random weights, which is less accurate");
        settings.weights = "none".into();
    }
    let seed = settings.seed.into();
    let (entries, test) = (simulator::fleet(seed, 0.5), simulator::balanced(seed, TESTS));
    log!("data: {} simulated recordings at four sites, half of them labelled", entries.len());
    args.training.run(
        device,
        &settings,
        &Dataset { entries, test: Some(test) },
        &out,
        args.out.is_some(),
    )?;
    if args.out.is_none() {
        let report = tempfile::Builder::new().prefix("ssafl-demo-").suffix(".html").tempfile()?;
        std::fs::copy(RunFolder::new(&out).report_file(), &report)?;
        writeln!(stdout(), "\nthe report is {}", report.keep()?.1.display())?;
    }
    Ok(())
}
