//! The sites that take turns on one device in one phase: all of a simulation, or one of a fleet.

use super::fleet_data::FleetData;
use super::phase::Phase;
use super::site::{Site, SiteProgress};
use crate::error::Result;
use crate::graph::{Array, Executor};
use crate::model::Weights;
use crate::random::Random;
use crate::train::{Input, Learner, Samples, Sampling, Settings, State, Watcher};

pub struct LocalSites<'a> {
    pub phase: Phase,
    pub settings: &'a Settings,
    samples: &'a Samples,
    pub learner: Learner<'a>,
    pub sites: Vec<Site>,
}

impl<'a> LocalSites<'a> {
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
        Ok(Self { phase, settings, samples, learner, sites })
    }

    /// Step 2: one round of a site, from the model that it last received. Returns the mean loss.
    pub fn train(&mut self, index: usize, watcher: Watcher) -> Result<f32> {
        let site = &mut self.sites[index];
        let rates = self.phase.rates(self.settings, site.progress.base);
        site.round(&mut self.learner, self.samples, rates, watcher)
    }

    pub fn named(&self, array: &Array) -> Result<Weights> {
        Ok(self.learner.layout.unpack(&self.learner.executor.read(array)?))
    }

    pub fn set(&self, array: &Array, weights: &Weights) -> Result<()> {
        Ok(self.learner.executor.write(array, 0, &self.learner.layout.pack(weights)?)?)
    }

    /// Every array that changes, with the prefix of its tensors in a checkpoint.
    fn arrays(&self) -> impl Iterator<Item = (String, &Array)> {
        self.sites.iter().enumerate().flat_map(|(index, site)| {
            site.state.arrays().map(move |(name, array)| (format!("sites.{index}.{name}."), array))
        })
    }

    pub fn snapshot(&self) -> Result<(Weights, Vec<SiteProgress>)> {
        let mut tensors = Weights::default();
        for (prefix, array) in self.arrays() {
            tensors.insert_all(&prefix, self.named(array)?);
        }
        Ok((tensors, self.sites.iter().map(|site| site.progress).collect()))
    }

    pub fn restore(&mut self, tensors: &Weights, progress: Vec<SiteProgress>) -> Result<()> {
        self.arrays().try_for_each(|(prefix, array)| self.set(array, &tensors.under(&prefix)))?;
        self.sites.iter_mut().zip(progress).for_each(|(site, saved)| site.progress = saved);
        Ok(())
    }
}
