//! Times the very programs that training and diagnosis run.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::profile::Profile;
use crate::data::Input;
use crate::error::Result;
use crate::kernels::{AdamStep, AugmentParams, Backbone, Executor, Graph, Random};
use crate::train::{Batch, Example, Forward, Inference, Learner, Output, Recipe, Samples, Task};

const CLASSES: usize = 5;
/// The result is the median of this many windows.
const WINDOWS: u32 = 5;
/// Taller inputs are sequences, which pretraining unpacks from bytes.
const TALLEST_PATTERN: usize = 512;

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub backbone: Backbone,
    /// The input's height and width.
    pub shape: [usize; 2],
    pub batch: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Job {
    /// Forward, cross-entropy, backward and Adam over the whole network.
    Train,
    /// The forward pass, and reading the probabilities back.
    Infer,
    /// The paper's step: two augmented views of each sample, a frozen backbone, Eq. 2, Adam and EMA.
    Pretrain,
}

#[derive(Debug, Serialize)]
pub struct Throughput {
    pub per_s: f64,
    pub dispatches: usize,
    /// Of device memory.
    pub bytes: u64,
    /// From nothing to the end of the first step.
    pub first_step_s: f64,
    /// What a training step costs the host, if the device is idle.
    pub encode_ms: Option<f64>,
    pub profile: Option<Profile>,
}

impl Workload {
    fn recipe(self, job: Job) -> Recipe {
        let ([height, width], pretrains) = (self.shape, job == Job::Pretrain);
        Recipe {
            backbone: self.backbone,
            frozen: pretrains,
            input: if pretrains && height > TALLEST_PATTERN {
                Input::Raw { cycles: height, phases: width }
            } else {
                Input::Pattern { height, width }
            },
            augment: pretrains,
            layered: false,
            masking: false,
            corrected: false,
            task: if pretrains {
                Task::Pretrain { predictor: false, normalize: false }
            } else {
                Task::Classify { classes: CLASSES, dropout: 0.1 }
            },
        }
    }

    /// The samples of a step, views counted.
    pub fn capacity(self, job: Job) -> usize {
        self.batch * if job == Job::Pretrain { 2 } else { 1 }
    }

    fn learner(self, executor: &dyn Executor, job: Job, capacity: usize) -> Result<Learner<'_>> {
        let weights =
            self.recipe(Job::Train).task.layout(self.backbone, false).initial(&Random::new(0));
        Learner::new(executor, self.recipe(job), &weights, capacity)
    }

    fn inference(self, executor: &dyn Executor, capacity: usize) -> Result<Inference> {
        let (recipe, output) = (self.recipe(Job::Infer), Output::Probabilities(CLASSES));
        let weights = recipe.task.layout(self.backbone, false).initial(&Random::new(0));
        let forward = Forward::new(self.backbone, recipe.input, false, output);
        Inference::compile(executor, forward, &weights, capacity)
    }

    pub fn graph(self, job: Job) -> Result<Graph> {
        let cpu = crate::kernels::Cpu;
        Ok(if job == Job::Infer {
            self.inference(&cpu, 1)?.forward.graph
        } else {
            self.learner(&cpu, job, 2)?.graph
        })
    }

    fn samples(self, executor: &dyn Executor, job: Job) -> Result<Samples> {
        let (words, mut random) = (self.recipe(job).input.shape().words(), Random::new(0));
        let rows = (0..self.batch).map(|_| (0..words).map(|_| random.unit()).collect());
        Ok(Samples::upload(executor, rows.collect())?)
    }

    fn views(self, job: Job) -> Batch {
        let count = self.capacity(job);
        let example = |at| Example { sample: at * self.batch / count, class: Some(at % CLASSES) };
        let draw = |seed| AugmentParams {
            scale: 1.1,
            crop_start: 0.5,
            crop_share: 0.2,
            noise: 3e-3,
            seed,
            ..AugmentParams::NONE
        };
        Batch {
            examples: (0..count).map(example).collect(),
            params: (0..count as u32).map(draw).collect(),
            ..Batch::default()
        }
    }
}

/// Runs a job for about `time`, on random weights and random input.
pub fn model(
    executor: &dyn Executor,
    workload: Workload,
    job: Job,
    time: Duration,
    profiled: bool,
) -> Result<Throughput> {
    let (samples, capacity) = (workload.samples(executor, job)?, workload.capacity(job));
    let began = Instant::now();
    let (program, (rate, first), encode_ms);
    if job == Job::Infer {
        let mut inference = workload.inference(executor, capacity)?;
        (rate, first) = per_second(time, |count| {
            let indices: Vec<_> = (0..count * capacity).map(|at| at % capacity).collect();
            inference.run(&samples, &indices).map(drop)
        })?;
        (program, encode_ms) = (inference.program, None);
    } else {
        let mut learner = workload.learner(executor, job, capacity)?;
        let (views, mut steps, mut queueing) = (workload.views(job), 0, Vec::new());
        let mut run = |count| {
            for step in 0..count {
                let start = Instant::now();
                steps += 1;
                learner.step(&samples, &views, AdamStep::new(steps, 1e-4, 5e-5, 0.999))?;
                queueing.extend((step == 0).then(|| start.elapsed()));
            }
            learner.take_loss().map(drop)
        };
        (rate, first) = per_second(time, &mut run)?;
        queueing.sort();
        let median = queueing[queueing.len() / 2];
        (program, encode_ms) = (learner.program, Some(1e3 * median.as_secs_f64()));
    }
    Ok(Throughput {
        per_s: rate * workload.batch as f64,
        dispatches: program.dispatches(),
        bytes: program.bytes(),
        first_step_s: (first - began).as_secs_f64(),
        encode_ms,
        profile: if profiled { Profile::of(&*program)? } else { None },
    })
}

/// `run(count)` does that many steps and waits for them. Also returns when the first one ended.
fn per_second(time: Duration, mut run: impl FnMut(usize) -> Result<()>) -> Result<(f64, Instant)> {
    let mut rate = |count: usize| {
        let start = Instant::now();
        run(count).map(|()| count as f64 / start.elapsed().as_secs_f64())
    };
    // Some drivers compile a shader only when it first runs.
    rate(1)?;
    let first = Instant::now();
    let count = (rate(1)? * (time / WINDOWS).as_secs_f64()).ceil().max(1.0) as usize;
    let mut rates = (0..WINDOWS).map(|_| rate(count)).collect::<Result<Vec<_>>>()?;
    rates.sort_by(f64::total_cmp);
    Ok((rates[rates.len() / 2], first))
}
