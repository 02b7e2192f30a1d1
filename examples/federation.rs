//! Four simulated substations of unequal speed train one model, on a short schedule.
//! `federation DATA [ADAPTER]` trains on a data folder's sites instead.

use std::env::args_os;
use std::process::ExitCode;

use ssafl::pipeline::{Dataset, Device, Event, Settings, train};

const UNEQUAL: &str = "
sites.site-1 = { speed = 2.0 }
sites.site-4 = { speed = 0.5, batch = 16 }
";

fn federate() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, adapter) = (args_os().nth(1), args_os().nth(2));
    let device = adapter.map_or_else(Device::best, |name| Device::gpu(name.to_str()))?;
    eprintln!("device: {}", device.name());
    let progress = |event| match event {
        Event::Stage { name, .. } => eprintln!("{name}"),
        Event::Advance { loss: Some(loss), .. } => eprintln!("  loss {loss:.3}"),
        Event::Warning(text) => eprintln!("warning: {text}"),
        _ => {}
    };
    let (short, run) = (Settings::default().with("downstream.rounds = 40")?, tempfile::tempdir()?);
    let (data, settings) = match folder {
        Some(folder) => (Dataset::load(folder, &short)?, short),
        None => {
            eprintln!("the recordings are simulated");
            (Dataset::simulated(0, 0.5), short.with(UNEQUAL)?)
        }
    };
    let scores = train(&device, &data, &settings, &run, progress)?.ok_or("nothing was held out")?;
    for (site, scores) in scores.sites {
        println!("{site}: accuracy {:.3} on held-out recordings", scores.accuracy);
    }
    Ok(())
}

fn main() -> ExitCode {
    federate()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
