//! One phase of a federation. Sites take turns on one device, in the order in which their updates
//! would arrive, so the seed alone fixes the run.

use serde::{Deserialize, Serialize};

use super::aggregator::Aggregator;
use super::fleet_data::FleetData;
use super::site::{Rates, Site, SiteProgress};
use crate::error::Result;
use crate::graph::{Array, Executor, Graph, Op, Program};
use crate::model::Weights;
use crate::random::Random;
use crate::train::{
    Input, Learner, Recipe, Samples, Sampling, Schedule, Settings, State, Task, Watcher,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Pretrain,
    Downstream,
}

impl Phase {
    pub fn schedule(self, settings: &Settings) -> Schedule {
        if self == Self::Pretrain { settings.pretrain } else { settings.downstream }
    }

    pub fn recipe(self, settings: &Settings, input: Input, classes: usize) -> Recipe {
        let (Schedule { frozen, augment, dropout, .. }, own) =
            (self.schedule(settings), settings.self_supervision);
        let task = match self {
            Self::Pretrain => Task::Pretrain { predictor: own.predictor, normalize: own.normalize },
            Self::Downstream => Task::Classify { classes, dropout },
        };
        Recipe { backbone: settings.backbone, frozen, input, augment, task }
    }
}

/// One line of `metrics.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    pub phase: Phase,
    pub round: usize,
    pub site: String,
    /// On the phase's simulated clock.
    pub time: f64,
    pub loss: f32,
    /// Updates that the server took while this one trained. Absent where sites train alone.
    pub staleness: Option<usize>,
    pub alpha: Option<f64>,
}

/// With the arrays, all that a phase needs to go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    aggregator: Aggregator,
    sites: Vec<SiteProgress>,
}

pub struct Simulation<'a> {
    phase: Phase,
    settings: &'a Settings,
    schedule: Schedule,
    samples: &'a Samples,
    learner: Learner<'a>,
    pub sites: Vec<Site>,
    aggregator: Aggregator,
    global: Array,
    alpha: Array,
    /// Mixes the learner's weights into the global model.
    mix: Box<dyn Program>,
}

impl<'a> Simulation<'a> {
    /// Step 1: every site with recordings for this phase receives `weights`.
    pub fn new(
        executor: &'a dyn Executor,
        phase: Phase,
        settings: &'a Settings,
        data: &FleetData,
        (input, samples): (Input, &'a Samples),
        weights: &Weights,
    ) -> Result<Self> {
        let (schedule, pretraining) = (phase.schedule(settings), phase == Phase::Pretrain);
        let recipe = phase.recipe(settings, input, data.classes.len());
        let start = recipe.layout().pack(weights)?;
        let random = Random::new(settings.seed.into()).fork(phase as u64);
        let mut sites = Vec::new();
        for (name, all) in &data.sites {
            let examples: Vec<_> =
                all.iter().copied().filter(|one| pretraining || one.class.is_some()).collect();
            if examples.is_empty() {
                continue;
            }
            let own = settings.sites.get(name).copied().unwrap_or_default();
            let sampling = Sampling {
                work: own.work.unwrap_or(schedule.work),
                batch: own.batch.unwrap_or(schedule.batch),
                balanced: schedule.balanced,
                views: if pretraining { 2 } else { 1 },
                distortion: schedule.augment.then_some(settings.distortion_share),
                phases: input.phases(),
            };
            let state =
                State::new(executor, &start, pretraining && settings.self_supervision.keep_target)?;
            let (speed, random, progress) =
                (own.speed.unwrap_or(1.0), random.named(name), SiteProgress::default());
            sites.push(Site {
                name: name.clone(),
                examples,
                sampling,
                speed,
                random,
                state,
                progress,
            });
        }
        let largest = |Site { sampling, examples, .. }: &Site| {
            sampling.views * sampling.batch.min(sampling.recordings(examples.len()))
        };
        let capacity = sites.iter().map(largest).max().expect("some site has labels");
        let learner = Learner::new(executor, recipe, weights, capacity)?;

        let (global, alpha) = (executor.upload(&start)?, executor.zeros(1)?);
        let mut graph = Graph::default();
        let op = Op::Mix {
            global: graph.bank(global.len),
            update: graph.bank(global.len),
            alpha: graph.bank(1),
        };
        graph.ops.push(op);
        let mix = executor.compile(&graph, &[&global, &learner.state.weights, &alpha], 1)?;
        let aggregator = Aggregator::new(sites.len());
        Ok(Self {
            phase,
            settings,
            schedule,
            samples,
            learner,
            sites,
            aggregator,
            global,
            alpha,
            mix,
        })
    }

    pub fn rounds_done(&self) -> usize {
        self.sites.iter().map(|site| site.progress.rounds).sum()
    }

    pub fn rounds(&self) -> usize {
        self.schedule.rounds * if self.schedule.federated { 1 } else { self.sites.len() }
    }

    /// Steps 2 and 3 for the update that arrives next; ties go to the first site.
    pub fn advance(&mut self, watcher: Watcher) -> Result<Update> {
        let (Schedule { rounds, federated, .. }, round) = (self.schedule, self.rounds_done() + 1);
        let (index, site) = (self.sites.iter_mut().enumerate())
            .filter(|(_, site)| site.progress.rounds < rounds)
            .min_by(|(_, a), (_, b)| a.next_arrival().total_cmp(&b.next_arrival()))
            .expect("rounds remain");
        let (time, base) = (site.next_arrival(), site.progress.base);
        let fall = if self.schedule.cosine {
            std::f64::consts::PI * base as f64 / rounds as f64
        } else {
            0.0
        };
        let rates = Rates {
            learning: self.schedule.learning_rate * (1.0 + fall.cos()) / 2.0,
            weight_decay: self.settings.weight_decay,
            tau: self.settings.self_supervision.tau,
        };
        let loss = site.round(&mut self.learner, self.samples, rates, watcher)?;
        let mut update = Update {
            phase: self.phase,
            round,
            site: site.name.clone(),
            time,
            loss,
            staleness: None,
            alpha: None,
        };
        site.progress.base = site.progress.rounds;
        if federated {
            update.staleness = Some(self.aggregator.version() - base);
            let alpha = *update.alpha.insert(self.aggregator.accept(
                self.settings.aggregation,
                index,
                base,
            ));
            self.learner.executor.write(&self.alpha, 0, &[alpha as f32])?;
            self.mix.run(1)?;
            self.learner.executor.copy(&self.global, &site.state.weights)?;
            site.progress.base = self.aggregator.version();
        }
        Ok(update)
    }

    pub fn global(&self) -> Result<Weights> {
        self.named(&self.global)
    }

    pub fn named(&self, array: &Array) -> Result<Weights> {
        Ok(self.learner.layout.unpack(&self.learner.executor.read(array)?))
    }

    /// Every array that changes, with the prefix of its tensors in a checkpoint.
    fn arrays(&self) -> impl Iterator<Item = (String, &Array)> {
        let of_sites = self.sites.iter().enumerate().flat_map(|(index, site)| {
            site.state.arrays().map(move |(name, array)| (format!("sites.{index}.{name}."), array))
        });
        of_sites.chain([("global.".to_owned(), &self.global)])
    }

    pub fn snapshot(&self) -> Result<(Weights, Progress)> {
        let mut tensors = Weights::default();
        for (prefix, array) in self.arrays() {
            tensors.insert_all(&prefix, self.named(array)?);
        }
        let sites = self.sites.iter().map(|site| site.progress).collect();
        Ok((tensors, Progress { aggregator: self.aggregator.clone(), sites }))
    }

    pub fn restore(&mut self, tensors: &Weights, progress: Progress) -> Result<()> {
        for (prefix, array) in self.arrays() {
            self.learner.executor.write(
                array,
                0,
                &self.learner.layout.pack(&tensors.under(&prefix))?,
            )?;
        }
        self.aggregator = progress.aggregator;
        self.sites.iter_mut().zip(progress.sites).for_each(|(site, saved)| site.progress = saved);
        Ok(())
    }
}
