//! `ssafl evaluate`

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::data::{Catalog, ReadOptions};
use crate::diagnose::evaluate;
use crate::run::RunFolder;
use crate::watcher::Watcher;

use crate::cli::console::Console;
use crate::cli::output::report_file;
use crate::cli::scores::print;

#[derive(clap::Args)]
pub struct Args {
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
    form: ReadOptions,
}

pub fn run(args: Args, device: &crate::cli::device::Device) -> anyhow::Result<()> {
    let folder = RunFolder::new(&args.run);
    let model = folder.model()?;
    let (training, site) = (model.description.encoding.forms.clone(), args.site.clone());
    let entries =
        Catalog { flags: args.form, training, site, name_pattern: None }.scan(&args.data)?;
    let device = crate::cli::device::open_for(device, entries.len() * model.description.cells())?;
    let executor = device.executor();
    let console = Console::default();
    let watcher = Watcher { tell: &|event| console.show(event), ..Watcher::NONE };
    let evaluation = evaluate(
        executor,
        &model,
        &entries,
        args.site.as_deref(),
        &folder.trained_on(),
        "separate data",
        watcher,
    )?;
    drop(console);
    if let Some(out) = &args.report {
        crate::report::of_evaluation(&folder, &model, &evaluation, out)?;
        eprintln!("the report is {}", out.display());
    }
    Ok(if args.json {
        writeln!(stdout(), "{:#}", serde_json::json!(evaluation))
    } else {
        print(&evaluation)
    }?)
}
