//! Four simulated substations of unequal speed train one model, on a short schedule.

use std::process::ExitCode;

use ssafl::pipeline::{Dataset, Device, Event, Settings, train};

const CHANGES: &str = "
downstream.rounds = 40
sites.site-1 = { speed = 2.0 }
sites.site-4 = { speed = 0.5, batch = 16 }
";

fn federate() -> Result<(), Box<dyn std::error::Error>> {
    let (device, run) = (Device::best()?, tempfile::tempdir()?);
    eprintln!("device: {}", device.name());
    let progress = |event| match event {
        Event::Stage { name, .. } => eprintln!("{name}"),
        Event::Advance { loss: Some(loss), .. } => eprintln!("  loss {loss:.3}"),
        Event::Warning(text) => eprintln!("warning: {text}"),
        _ => {}
    };
    let (data, settings) = (Dataset::simulated(0, 0.5), Settings::default().with(CHANGES)?);
    let scores = train(&device, &data, &settings, &run, progress)?.ok_or("nothing was held out")?;
    for (site, scores) in scores.sites {
        println!("{site}: accuracy {:.3} on held-out simulated recordings", scores.accuracy);
    }
    Ok(())
}

fn main() -> ExitCode {
    federate()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
