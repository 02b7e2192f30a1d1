//! Times the very programs that training and diagnosis run.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::*;
use crate::error::Result;
use crate::graph::{AdamStep, Draw, Executor};
use crate::model::Backbone;
use crate::random::Random;

const CLASSES: usize = 5;
/// The result is the median of this many windows.
const WINDOWS: u32 = 5;

#[derive(Debug, Serialize)]
pub struct Throughput {
    pub infer_per_s: f64,
    pub train_per_s: f64,
    /// In a training step.
    pub dispatches: usize,
    pub infer_dispatches: usize,
    /// Device memory of the training step.
    pub peak_bytes: u64,
}

/// Runs inference and training for about `time` each, on random weights and random input.
pub fn benchmark(
    executor: &dyn Executor,
    backbone: Backbone,
    [height, width]: [usize; 2],
    batch: usize,
    time: Duration,
) -> Result<Throughput> {
    let input = Input::Pattern { height, width };
    let task = Task::Classify { classes: CLASSES, dropout: 0.1 };
    let recipe = Recipe { backbone, frozen: false, input, augment: false, task };
    let mut random = Random::new(0);
    let weights = recipe.layout().initial(&random);
    let mut learner = Learner::new(executor, recipe, &weights, batch)?;
    let mut samples = Samples::new(height * width, Samples::DEVICE_ROOM);
    for _ in 0..batch {
        samples
            .extend(executor, &(0..height * width).map(|_| random.unit()).collect::<Vec<_>>())?;
    }
    let samples = samples.settle(executor)?;

    let examples =
        (0..batch).map(|sample| Example { sample, class: Some(sample % CLASSES) }).collect();
    let draws = (0..batch as u32).map(|seed| Draw { seed, ..Draw::NONE }).collect();
    let (views, mut steps) = (Batch { examples, draws }, 0);
    let train_per_s = per_second(time, |count| {
        for _ in 0..count {
            steps += 1;
            learner.step(&samples, &views, AdamStep::new(steps, 1e-4, 5e-5, 0.0))?;
        }
        learner.take_loss().map(drop)
    })?;
    let (dispatches, peak_bytes) = (learner.program.dispatches(), learner.program.bytes());
    drop(learner);

    let mut inference =
        Inference::new(executor, backbone, input, Output::Probabilities(CLASSES), &weights, batch)?;
    let indices: Vec<_> = (0..batch).collect();
    let infer_per_s = per_second(time, |count| {
        (0..count).try_for_each(|_| inference.run(&samples, &indices).map(drop))
    })?;
    Ok(Throughput {
        infer_per_s: infer_per_s * batch as f64,
        train_per_s: train_per_s * batch as f64,
        dispatches,
        infer_dispatches: inference.program.dispatches(),
        peak_bytes,
    })
}

/// `run(count)` does that many steps and waits for them.
fn per_second(time: Duration, mut run: impl FnMut(u32) -> Result<()>) -> Result<f64> {
    let mut rate = |count: u32| {
        let start = Instant::now();
        run(count).map(|()| f64::from(count) / start.elapsed().as_secs_f64())
    };
    // Some drivers compile a shader only when it first runs.
    rate(1)?;
    let count = (rate(1)? * (time / WINDOWS).as_secs_f64()).ceil().max(1.0) as u32;
    let mut rates = (0..WINDOWS).map(|_| rate(count)).collect::<Result<Vec<_>>>()?;
    rates.sort_by(f64::total_cmp);
    Ok(rates[rates.len() / 2])
}
