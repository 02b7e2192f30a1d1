//! The sites that take turns on one device in one phase: all of a simulation, or one of a fleet.

use super::phase::Phase;
use super::site::{Site, SiteProgress};
use crate::data::Kind;
use crate::error::Result;
use crate::kernels::{Array, Executor, Random, Weights};
use crate::run::{FleetData, Settings};
use crate::train::{
    Augmenter, Example, Input, Learner, Lesson, Samples, Sampling, State, Teacher, sizes,
};
use crate::watcher::Watcher;

pub struct LocalSites<'a> {
    pub phase: Phase,
    pub settings: &'a Settings,
    samples: &'a Samples,
    pub learner: Learner<'a>,
    pub sites: Vec<Site>,
    /// Absent if no site will have pseudo-labels.
    teacher: Option<Teacher<'a>>,
    /// For each class.
    harmless: Vec<bool>,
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
        let augmenter = Augmenter::new(settings, input, data.kinds.contains(&Kind::Picture));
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
                augmenter: schedule.augment.then_some(augmenter),
            };
            let state =
                State::new(executor, &start, pretraining && settings.self_supervision.keep_target)?;
            let (speed, random, progress) =
                (own.speed.unwrap_or(1.0), random.named(name), SiteProgress::default());
            sites.push(Site {
                name: name.clone(),
                examples,
                unlabelled: all
                    .iter()
                    .filter(|one| one.class.is_none())
                    .map(|one| one.sample)
                    .collect(),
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
        let own = phase.fine_tuning(settings);
        let teaches =
            own.pseudo_labels_from < 1.0 && sites.iter().any(|site| !site.unlabelled.is_empty());
        let teacher =
            teaches.then(|| Teacher::new(executor, recipe, data.classes.len(), own.confidence));
        // Pretraining sees no labels.
        let harmless = data
            .classes
            .iter()
            .map(|class| !pretraining && data.harmless.contains(class))
            .collect();
        Ok(Self {
            phase,
            settings,
            samples,
            learner,
            sites,
            teacher: teacher.transpose()?,
            harmless,
        })
    }

    /// Step 2: one round of a site, from the model that it last received. Returns the mean loss.
    pub fn train(&mut self, index: usize, watcher: Watcher) -> Result<f32> {
        let Self { phase, settings, .. } = *self;
        let base = self.sites[index].progress.base;
        let lesson = self.lesson(index)?;
        self.learner.settle_norms(phase.is_settled(settings, base))?;
        self.learner.spare(&sizes(&lesson.examples, self.harmless.len()))?;
        let rates = phase.rates(settings, base);
        self.sites[index].round(&mut self.learner, self.samples, &lesson, rates, watcher)
    }

    /// Pseudo-labels come from the model that the site has received and last one round, so a
    /// checkpoint need not hold them.
    fn lesson(&mut self, index: usize) -> Result<Lesson> {
        let Self { phase, settings, samples, .. } = *self;
        let site = &self.sites[index];
        let mut examples = site.examples.clone();
        if let Some(teacher) = &mut self.teacher
            && phase.done(settings, site.progress.base) >= settings.fine_tuning.pseudo_labels_from
        {
            let (mut chosen, random) =
                (site.unlabelled.clone(), &mut site.round_random().named("teacher"));
            random.shuffle(&mut chosen);
            // Looking at a recording costs a quarter of training on one.
            chosen.truncate(site.sampling.recordings(site.examples.len()));
            examples.extend(teacher.label(
                &site.state.weights,
                samples,
                (&site.examples, &chosen),
                random,
            )?);
        }
        let is_quiet = |one: &&Example| one.class.is_some_and(|class| self.harmless[class]);
        let quiet = examples.iter().filter(is_quiet).map(|one| one.sample).collect();
        Ok(Lesson { examples, quiet })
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
