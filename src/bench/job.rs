//! Times the default training as a whole, and its step as the rounds run it.

use std::cell::RefCell;
use std::time::Instant;

use itertools::Itertools;
use serde::Serialize;

use crate::data::simulator;
use crate::error::{Error, Result};
use crate::kernels::{Counts, Executor};
use crate::run::{Dataset, Prepared, RunFolder, Settings, Start, Work};
use crate::watcher::{Event, Watcher};

#[derive(Debug, Serialize)]
pub struct JobTime {
    pub seconds: f64,
    /// Each stage with its seconds, in the order in which they first began.
    pub stages: Vec<(&'static str, f64)>,
    pub step_ms: f64,
    /// Absent on the CPU.
    pub device: Option<DeviceUse>,
}

/// But for `shaders`, these are means over the rounds, with all that happens between the steps.
#[derive(Debug, Serialize)]
pub struct DeviceUse {
    pub shaders: usize,
    pub dispatches_a_step: f64,
    pub uploads_a_step: f64,
    pub reads_a_round: f64,
    /// The part of a step's time in which the stepping thread did not wait for the device.
    pub host_ms_a_step: f64,
}

/// Trains on the first `recordings` of each site of the simulated fleet, half of them labelled.
/// `settings` has at least two rounds, whose work is a number of steps.
pub fn job(executor: &dyn Executor, settings: &Settings, recordings: usize) -> Result<JobTime> {
    let Work::Steps(steps_a_round) = settings.downstream.work else {
        return Err(Error::invalid("the rounds' work is in epochs", "give it in steps"));
    };
    let sites = simulator::fleet(0, 0.5).into_iter().chunk_by(|entry| entry.site.clone());
    let entries = sites.into_iter().flat_map(|(_, site)| site.take(recordings)).collect();
    let scratch = tempfile::tempdir().map_err(|error| {
        Error::at(&std::env::temp_dir(), error, "set TMPDIR to a folder that you can write")
    })?;
    let (dataset, folder) = (Dataset { entries, test: None }, RunFolder::new(scratch.path()));

    let (began, stages, rounds) =
        (Instant::now(), RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let tell = |event| match event {
        Event::Stage { name, .. } => stages.borrow_mut().push((name, Instant::now())),
        Event::Advance { loss: Some(_), .. } => {
            rounds.borrow_mut().push((Instant::now(), executor.counts()))
        }
        _ => {}
    };
    let watcher = Watcher { tell: &tell, ..Watcher::NONE };
    Prepared::new(settings, &dataset, &folder, Start::New, watcher)?
        .train(executor, true, watcher)?;
    let (ended, stages, rounds) = (Instant::now(), stages.take(), rounds.take());

    let spans = stages.iter().copied().chain([("", ended)]).tuple_windows();
    let spans = spans.map(|(this, next)| (this.0, (next.1 - this.1).as_secs_f64()));
    let totals = spans.into_grouping_map().sum();
    let [(start, before), .., (end, after)] = rounds[..] else {
        return Err(Error::invalid("one round cannot be timed", "raise `downstream.rounds`"));
    };
    let (time, steps) = (end - start, ((rounds.len() - 1) * steps_a_round) as f64);
    let device = |(before, after): (Counts, Counts)| DeviceUse {
        shaders: executor.counts().unwrap_or(after).shaders,
        dispatches_a_step: (after.dispatches - before.dispatches) as f64 / steps,
        uploads_a_step: (after.uploads - before.uploads) as f64 / steps,
        reads_a_round: (after.reads - before.reads) as f64 / (rounds.len() - 1) as f64,
        host_ms_a_step: 1e3 * (time - (after.waited - before.waited)).as_secs_f64() / steps,
    };
    Ok(JobTime {
        seconds: (ended - began).as_secs_f64(),
        stages: stages
            .iter()
            .map(|stage| (stage.0, totals[stage.0]))
            .unique_by(|it| it.0)
            .collect(),
        step_ms: 1e3 * time.as_secs_f64() / steps,
        device: before.zip(after).map(device),
    })
}
