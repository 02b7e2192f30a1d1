//! `ssafl evaluate`

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::data::ReadOptions;
use crate::pipeline::Model;

use crate::cli::console::shown;
use crate::cli::output::report_file;
use crate::cli::scores::print;

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, its model file, or builtin for the model that learned from simulation.
    run: PathBuf,
    /// A data folder or a manifest; its unlabelled recordings are passed over.
    data: PathBuf,
    /// Where each site has its own model, uses this site's for every recording.
    #[arg(long)]
    site: Option<String>,
    /// Prints a JSON object.
    #[arg(long)]
    json: bool,
    /// Also writes a report, to FILE.html or else to ./report.html.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "report.html", value_parser = report_file)]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(args: Args, device: &crate::cli::device::Device) -> anyhow::Result<()> {
    let model = args
        .site
        .as_deref()
        .into_iter()
        .fold(Model::open(&args.run)?.reading_with(args.reading), Model::of_site);
    let entries = model.list_data(&args.data)?;
    let device =
        crate::cli::device::open_for(device, entries.len() * model.run.model.description.cells())?;
    let evaluation = shown(|watcher| model.evaluate(&device, &entries, watcher))?;
    if let Some(out) = &args.report {
        model.report_evaluation(&evaluation, out)?;
        log!("the report is {}", out.display());
    }
    Ok(if args.json {
        writeln!(stdout(), "{:#}", serde_json::json!(evaluation))
    } else {
        print(&evaluation)
    }?)
}
