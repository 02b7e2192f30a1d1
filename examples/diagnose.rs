//! Diagnoses a file or a folder: `diagnose RUN PATH [ADAPTER]`. With no arguments it first trains a
//! model on simulated recordings, and makes up a file.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use ssafl::pipeline::{Dataset, Device, Model, Settings, train};

fn diagnose(device: &Device, run: &Path, file: &Path) -> Result<(), Box<dyn Error>> {
    for (name, diagnosis) in Model::open(run)?.diagnose(device, [file])? {
        let found = diagnosis?;
        println!(
            "{name}: {} with confidence {:.2}; {}",
            found.class,
            found.confidence,
            found.verdict.name()
        );
    }
    Ok(())
}

/// 3,600 cycles of 128 phase bins, with pulses of one height around the negative peak.
fn corona_as_csv() -> String {
    let level = |cell: usize| {
        let chance = cell.wrapping_mul(2_654_435_761) % 997;
        let pulse = (cell % 128).abs_diff(96) < chance % 12 && chance.is_multiple_of(5);
        format!(
            "{}{}",
            if pulse { 70 + chance % 25 } else { 0 },
            if cell % 128 == 127 { '\n' } else { ',' }
        )
    };
    (0..3600 * 128).map(level).collect()
}

fn run() -> Result<(), Box<dyn Error>> {
    match &std::env::args_os().collect::<Vec<_>>()[1..] {
        [run, file] => diagnose(&Device::best()?, run.as_ref(), file.as_ref()),
        [run, file, adapter] => {
            diagnose(&Device::gpu(adapter.to_str())?, run.as_ref(), file.as_ref())
        }
        [] => {
            let device = Device::best()?;
            eprintln!("training briefly on simulated recordings, on {}", device.name());
            let scratch = tempfile::tempdir()?;
            let [run, file] = ["run", "made-up.csv"].map(|name| scratch.path().join(name));
            let settings = Settings::default().with("downstream.rounds = 30")?;
            train(&device, &Dataset::simulated(0, 1.0), &settings, &run, |_| {})?;
            std::fs::write(&file, corona_as_csv())?;
            diagnose(&device, &run, &file)
        }
        _ => Err("usage: diagnose [RUN PATH [ADAPTER]]".into()),
    }
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
