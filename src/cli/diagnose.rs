//! `ssafl diagnose`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;
use ssafl::data::{self, Source};
use ssafl::train::{Diagnoser, Diagnosis, Event, RunFolder};

use crate::console::{Console, printable};

#[derive(clap::Args)]
pub struct Args {
    run: PathBuf,
    /// Recordings, or folders of them.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Where each site has its own model, whose to use.
    #[arg(long)]
    site: Option<String>,
    /// Prints a JSON list.
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Prints a CSV table.
    #[arg(long)]
    csv: bool,
}

#[derive(Serialize)]
struct Answer {
    file: String,
    #[serde(flatten)]
    diagnosis: Option<Diagnosis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn run(args: Args, device: &str) -> Result<()> {
    let model = RunFolder::new(&args.run).model()?;
    let sources: Vec<_> = data::files(&args.paths).into_iter().map(Source::File).collect();
    ensure!(
        !sources.is_empty(),
        "found no recordings\nhint: ssafl reads .npy sequences and PNG or JPEG pictures"
    );
    let executor =
        crate::device::open_for(device, sources.len() * model.description.input.cells())?;
    let console = Console::default();
    let mut diagnoser = Diagnoser::new(&*executor, &model, args.site.as_deref())?;
    console.show(Event::Stage { name: "diagnosing", done: 0, total: sources.len() });
    let mut answers = Vec::new();
    diagnoser.diagnose(&sources.iter().collect::<Vec<_>>(), |index, result| {
        let error = result.as_ref().err().map(ToString::to_string);
        answers.push(Answer { file: sources[index].name(), diagnosis: result.ok(), error });
        console.show(Event::Advance { steps: 1, loss: None });
        Ok(())
    })?;
    drop(console);

    let text = if args.json {
        serde_json::to_string_pretty(&answers)? + "\n"
    } else if args.csv {
        table(&answers, &model.description.classes)?
    } else {
        printable(&answers.iter().filter_map(line).collect::<String>())
    };
    stdout().write_all(text.as_bytes())?;
    let errors: Vec<_> = answers.iter().filter_map(|answer| answer.error.clone()).collect();
    if errors.is_empty() { Ok(()) } else { Err(ssafl::error::Error::Unreadable(errors).into()) }
}

fn line(answer: &Answer) -> Option<String> {
    let Diagnosis { class, confidence, verdict, unfamiliar, .. } = answer.diagnosis.as_ref()?;
    let note = if *unfamiliar { " (blank or saturated)" } else { "" };
    Some(format!("{class:10} {confidence:.2}  {:9}  {}{note}\n", verdict.name(), answer.file))
}

fn table(answers: &[Answer], classes: &[String]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let fixed =
        ["file", "error", "class", "confidence", "defect_probability", "unfamiliar", "verdict"];
    writer.write_record(
        fixed.map(String::from).into_iter().chain(classes.iter().map(|class| format!("p_{class}"))),
    )?;
    for Answer { file, diagnosis, error } in answers {
        let mut row = vec![cell(file), cell(error.as_deref().unwrap_or_default())];
        if let Some(found) = diagnosis {
            row.extend([
                cell(&found.class),
                found.confidence.to_string(),
                found.defect_probability.to_string(),
            ]);
            row.extend([found.unfamiliar.to_string(), found.verdict.name().to_owned()]);
            row.extend(found.probabilities.values().map(f32::to_string));
        }
        row.resize(fixed.len() + classes.len(), String::new());
        writer.write_record(row)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet would run a cell that starts like a formula.
fn cell(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}
