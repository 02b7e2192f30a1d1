//! `ssafl watch`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::answers::{Answer, ModelArgs, bracketed};
use super::console::watched;
use super::device;
use super::text::{one_line, printable};
use crate::data::{NamePattern, ReadOptions};
use crate::pipeline::{Finding, SensorEvent, Watch};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The folder in which recordings arrive, with all below it. It may be a network share.
    dir: PathBuf,
    /// A folder on a local disk, where it keeps what it has answered and each sensor's state.
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Reads a sensor and a date from each file name [default: the run's; else each folder is a sensor]
    #[arg(long, value_name = "PATTERN")]
    name_pattern: Option<NamePattern>,
    /// Prints a JSON object on each line.
    #[arg(long)]
    json: bool,
    /// Runs this program for each event, with the event as JSON on its standard input.
    #[arg(long, value_name = "PROGRAM")]
    on_alarm: Option<PathBuf>,
    /// The seconds without a file after which a sensor is silent [default: three of its usual intervals, and at least 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    silent_after: Option<Duration>,
    /// The seconds for which a file must not change before it is read [default: 0.4]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    settle: Option<Duration>,
    /// Answers the files that are there, and ends.
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    reading: ReadOptions,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.01 on, such as 30")
}

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    #[serde(flatten)]
    answer: Answer<'a>,
}

pub fn run(args: Args, device: &device::Device) -> Result<()> {
    let model = args.model.open(&args.reading)?;
    let mut watch = Watch::new(args.dir, args.state);
    watch.name_pattern = args.name_pattern.or_else(|| model.name_pattern());
    (watch.on_alarm, watch.silent_after, watch.once) =
        (args.on_alarm, args.silent_after, args.once);
    watch.settle = args.settle.unwrap_or(watch.settle);
    // Files come a few at a time, which the CPU answers sooner and in less memory than a GPU.
    let device = device::open_for(device, 0)?;
    let print = |finding: Finding| {
        let line = match &finding {
            Finding::Event(event) if args.json => serde_json::to_string(event)?,
            Finding::Event(event) => one_line(&event_line(event)),
            Finding::Answer { id, entry, result } => {
                let answer = Answer::new(entry, result);
                answer.error.iter().for_each(|error| log!("warning: {}", printable(error)));
                match answer.line() {
                    _ if args.json => serde_json::to_string(&Row { id, answer })?,
                    Some(line) => one_line(&line),
                    None => return Ok(()),
                }
            }
        };
        // In one write, so that a kill leaves no half line.
        anyhow::Ok(stdout().write_all((line + "\n").as_bytes())?)
    };
    watched(|watcher| model.watch(&device, &watch, watcher, print))?
}

fn event_line(found @ SensorEvent { event, group, date, reason, .. }: &SensorEvent) -> String {
    let learned = bracketed(found.learned_from.map(|from| from.to_string()));
    format!("{}: {group} at {date}: {reason}{learned}", event.name())
}
