//! `ssafl evaluate`

use std::io::{Write, stdout};
use std::path::PathBuf;

use ssafl::data::{Catalog, Form};
use ssafl::train::{Evaluation, Rate, RunFolder, Watcher, evaluate};

use crate::console::{Console, one_line};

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
    form: Form,
}

/// So that `--report` before a recording cannot write over it.
pub fn report_file(text: &str) -> Result<PathBuf, &'static str> {
    let is_page = text.to_lowercase().ends_with(".html");
    is_page.then(|| text.into()).ok_or("the report's name must end in .html")
}

pub fn run(args: Args, device: &crate::device::Device) -> anyhow::Result<()> {
    let folder = RunFolder::new(&args.run);
    let model = folder.model()?;
    let (training, site) = (model.description.encoding.forms.clone(), args.site.clone());
    let entries =
        Catalog { flags: args.form, training, site, name_pattern: None }.scan(&args.data)?;
    let executor = crate::device::open_for(device, entries.len() * model.description.cells())?;
    let console = Console::default();
    let watcher = Watcher { tell: &|event| console.show(event), ..Watcher::NONE };
    let evaluation = evaluate(
        &*executor,
        &model,
        &entries,
        args.site.as_deref(),
        &folder.trained_on(),
        "separate data",
        watcher,
    )?;
    drop(console);
    if let Some(out) = &args.report {
        ssafl::report::of_evaluation(&folder, &model, &evaluation, out)?;
        eprintln!("the report is {}", out.display());
    }
    Ok(if args.json {
        writeln!(stdout(), "{:#}", serde_json::json!(evaluation))
    } else {
        print(&evaluation)
    }?)
}

pub fn print(evaluation: &Evaluation) -> std::io::Result<()> {
    let Evaluation { split, overall, classes, sites, rates, .. } = evaluation;
    let mut out = stdout().lock();
    writeln!(out, "{} recordings, split: {split}", overall.recordings)?;
    writeln!(out, "accuracy           {:.3}", overall.accuracy)?;
    writeln!(out, "balanced accuracy  {:.3}", overall.balanced_accuracy)?;
    writeln!(out, "macro F1           {:.3}", overall.macro_f1)?;
    writeln!(out, "calibration error  {:.3}", evaluation.calibration_error)?;
    for (name, rate @ Rate { count, of, interval: [low, high] }) in rates.named() {
        let share = rate.share();
        writeln!(out, "{name:18} {share:.3}  {count} of {of}, 95% interval {low:.3} to {high:.3}")?;
    }
    let width =
        classes.keys().chain(sites.keys()).map(|name| name.chars().count()).fold(5, usize::max);
    writeln!(
        out,
        "\n{:width$}  count  precision  recall     F1  diagnosed as each class",
        "class"
    )?;
    for ((name, class), row) in classes.iter().zip(&evaluation.confusion) {
        let (name, row) =
            (one_line(name), row.iter().map(|count| format!("{count:5}")).collect::<String>());
        let (count, precision, recall, f1) =
            (class.recordings, class.precision, class.recall, class.f1);
        writeln!(out, "{name:width$}  {count:5}  {precision:9.3}  {recall:6.3}  {f1:5.3} {row}")?;
    }
    writeln!(out, "\n{:width$}  count  accuracy  balanced", "site")?;
    for (name, site) in sites {
        let (count, accuracy, balanced) = (site.recordings, site.accuracy, site.balanced_accuracy);
        writeln!(out, "{:width$}  {count:5}  {accuracy:8.3}  {balanced:8.3}", one_line(name))?;
    }
    Ok(())
}
