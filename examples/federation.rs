//! Four simulated substations of unequal speed train one model, on a short schedule.

use std::process::ExitCode;

use ssafl::cpu::Cpu;
use ssafl::data::simulator;
use ssafl::federation::{Job, Start};
use ssafl::gpu::{self, Gpu, Options};
use ssafl::graph::Executor;
use ssafl::train::{Event, Preset, RunFolder, Settings, Watcher};

const CHANGES: &str = "
pretrain.rounds = 4
downstream.rounds = 40
sites.site-1 = { speed = 2.0 }
sites.site-4 = { speed = 0.5, batch = 16 }
";

fn federate() -> Result<(), Box<dyn std::error::Error>> {
    let executor: Box<dyn Executor> = match gpu::best_real() {
        Some(adapter) => Box::new(Gpu::open(adapter, Options::default())?),
        None => Box::new(Cpu),
    };
    eprintln!("device: {}", executor.name());
    let scratch = tempfile::tempdir()?;
    let tell = |event| match event {
        Event::Stage { name, .. } => eprintln!("{name}"),
        Event::Advance { loss: Some(loss), .. } => eprintln!("  loss {loss:.3}"),
        Event::Advance { .. } => {}
        Event::Warning(text) => eprintln!("warning: {text}"),
        Event::Note(text) => eprintln!("{text}"),
    };
    let job = Job {
        executor: &*executor,
        settings: &Settings::preset(Preset::Default).with(CHANGES)?,
        entries: &simulator::fleet(0, 0.5),
        test: Some(&simulator::balanced(0, 20)),
        folder: &RunFolder::new(scratch.path()),
        start: Start::New,
        watcher: Watcher { tell: &tell, ..Watcher::NONE },
    };
    for (site, scores) in job.run()?.evaluation.into_iter().flat_map(|evaluation| evaluation.sites)
    {
        println!(
            "{site}: balanced accuracy {:.3} on simulated recordings",
            scores.balanced_accuracy
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    federate()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
