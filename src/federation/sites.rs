//! The sites that take turns on one device in one phase: all of a simulation, or one of a fleet.

use std::sync::Arc;

use super::contradiction::{EXAMINED_FROM, OUTVOTED};
use super::drift;
use super::features::Pretrained;
use super::phase::Phase;
use super::site::{Site, SiteProgress};
use super::transfer::{Features, SiteExamples};
use crate::builtin::CLASSES;
use crate::data::{Input, Kind};
use crate::error::{Error, Result};
use crate::kernels::{AdamStep, Array, Executor, Random, Weights};
use crate::run::{Settings, TrainingData};
use crate::train::{
    Augmenter, Example, Inference, Learner, Output, PendingRows, Pool, Samples, Sampling, State,
    Teacher, sizes,
};
use crate::watcher::Watcher;

pub struct Sites<'a> {
    pub phase: Phase,
    pub settings: &'a Settings,
    pub learner: Learner<'a>,
    /// Those with recordings for this phase, by name.
    pub all: Vec<Site>,
    samples: Samples,
    simulated: Arc<[Example]>,
    /// Absent if no site will have pseudo-labels.
    teacher: Option<Teacher<'a>>,
    /// For examining labels; absent if no site has doubted ones.
    heads: Option<Inference>,
    /// For each class.
    harmless: Vec<bool>,
}

impl<'a> Sites<'a> {
    /// Step 1: every site receives the network `start`, and prepares for the phase.
    pub fn new(
        executor: &'a dyn Executor,
        settings: &'a Settings,
        data: &TrainingData,
        phase: Phase,
        start: &Weights,
        watcher: Watcher,
    ) -> Result<Self> {
        let (schedule, pretraining) = (phase.schedule(settings), phase == Phase::Pretrain);
        let pretrained =
            Pretrained { executor, backbone: settings.backbone, weights: start, data, watcher };
        if !pretraining && settings.pretrain.rounds > 0 {
            pretrained.warn_if_collapsed()?;
        }
        let features =
            phase.has_fixed_features(settings).then(|| Features::new(&pretrained, settings));
        let mut features = features.transpose()?;
        let input =
            features.as_ref().map_or(data.input, |_| Input::Features(settings.backbone.features()));
        let simulated: Arc<[_]> = features.as_ref().map_or(&[][..], |it| &it.simulated).into();

        watcher.begin("preparing", 0);
        let recipe = phase.recipe(settings, input, data.classes.len());
        let packed = recipe.task.layout(recipe.backbone, recipe.frozen).pack(start)?;
        let keeps_target = pretraining && settings.self_supervision.keep_target;
        let mut all = Vec::new();
        for (name, indices) in data.sites() {
            let examples =
                indices.iter().map(|&sample| Example { sample, class: data.class(sample) });
            let unlabelled = examples.clone().filter(|one| one.class.is_none());
            let SiteExamples { own: examples, anchors, doubted } = match &mut features {
                Some(features) => features.sites.remove(name).unwrap_or_default(),
                None => SiteExamples {
                    own: examples.filter(|one| pretraining || one.class.is_some()).collect(),
                    ..SiteExamples::default()
                },
            };
            if examples.is_empty() {
                continue;
            }
            let own_classes =
                sizes(&examples, data.classes.len()).iter().filter(|&&size| size > 0).count();
            let own_classes = own_classes.min(CLASSES.len());
            let own = settings.sites.get(name).copied().unwrap_or_default();
            let batch = own.batch.unwrap_or(schedule.batch);
            let pictures =
                indices.iter().any(|&at| data.training[at].encoded.origin.kind == Kind::Picture);
            all.push(Site {
                name: name.into(),
                examples,
                unlabelled: unlabelled.map(|one| one.sample).collect(),
                anchors: anchors.examples,
                doubted,
                sampling: Sampling {
                    work: own.work.unwrap_or(schedule.work),
                    batch,
                    balanced: schedule.balanced,
                    simulated: if simulated.is_empty() {
                        0
                    } else {
                        settings.transfer.simulated * own_classes
                    },
                    anchors: (anchors.share * batch as f32).round() as usize,
                    views: if pretraining { 2 } else { 1 },
                    augmenter: schedule.augment.then(|| Augmenter::new(settings, input, pictures)),
                },
                speed: own.speed.unwrap_or(1.0),
                random: Random::new(settings.seed.into()).fork(phase as u64).named(name),
                state: State::new(executor, &packed, keeps_target, recipe.corrected)?,
                progress: SiteProgress::default(),
            });
        }
        let largest = |Site { sampling, examples, .. }: &Site| {
            sampling.views * sampling.batch.min(sampling.recordings(examples.len()))
                + sampling.simulated
                + sampling.anchors
        };
        let capacity = all.iter().map(largest).max().ok_or_else(|| {
            let cause = format!("no recording has one of the run's classes, {:?}", data.classes);
            Error::invalid(cause, "put recordings in folders named after their classes")
        })?;
        let round =
            |site: &Site| site.sampling.views * site.sampling.recordings(site.examples.len());
        let round = all.iter().map(round).max().unwrap_or(0) * input.cells();
        executor.expect_work(schedule.rounds as f64 * round as f64);
        let learner = Learner::new(executor, recipe, start, capacity)?;
        let (own, classes) = (phase.fine_tuning(settings), data.classes.len());
        let teaches =
            own.pseudo_labels_from < 1.0 && all.iter().any(|site| !site.unlabelled.is_empty());
        let teacher = teaches
            .then(|| Teacher::new(executor, recipe, start, classes, own.confidence))
            .transpose()?;
        let examines = schedule.federated && all.iter().any(|site| !site.doubted.is_empty());
        let output = Output::Probabilities(classes);
        let heads = examines
            .then(|| Inference::new(executor, settings.backbone, input, output, start))
            .transpose()?;
        // Pretraining sees no labels.
        let harmless = data
            .classes
            .iter()
            .map(|class| !pretraining && data.harmless.contains(class))
            .collect();
        let samples =
            Samples::upload(executor, features.map_or_else(|| data.rows(), |it| it.rows))?;
        Ok(Self { phase, settings, learner, all, samples, simulated, teacher, heads, harmless })
    }

    /// Step 2: one round of a site, from the model that it last received. Returns the mean loss.
    pub fn train(&mut self, index: usize, watcher: Watcher) -> Result<f32> {
        let Self { phase, settings, .. } = *self;
        let answers = self.examine_doubted_labels(index)?;
        let (base, pool) = (self.all[index].progress.base, self.pool(index)?);
        self.learner.freeze_batch_norm(phase.has_frozen_norm(settings, base))?;
        self.learner.mask_absent_classes(&sizes(&pool.examples, self.harmless.len()))?;
        let (rate, tau) = (phase.learning_rate(settings, base), settings.self_supervision.tau);
        // A correction halves the gradient.
        let decay = settings.weight_decay / if phase.corrects_drift(settings) { 2.0 } else { 1.0 };
        let adam = |step| AdamStep::new(step, rate, decay, tau);
        let site = &mut self.all[index];
        let loss = site.round(&mut self.learner, &self.samples, &pool, adam, watcher)?;
        // They came back with the loss, so the round waits for the device only once.
        if let Some(answers) = answers {
            let accepted = site.doubted.accepted(answers)?;
            site.progress.examinations = site.progress.examinations.with(accepted);
            if site.is_outvoted() {
                watcher.warn(format!("site {:?}: {OUTVOTED}", site.name));
            }
        }
        Ok(loss)
    }

    /// Asks the model that a site has received about its doubted labels, if it is time for that.
    fn examine_doubted_labels(&mut self, index: usize) -> Result<Option<Vec<PendingRows>>> {
        let site = &self.all[index];
        let SiteProgress { base, rounds, examinations, .. } = site.progress;
        let is_time = self.phase.done(self.settings, base) >= EXAMINED_FROM.0
            && rounds >= EXAMINED_FROM.1
            && !examinations.are_over()
            && !site.doubted.is_empty();
        let Some(heads) = self.heads.as_mut().filter(|_| is_time) else { return Ok(None) };
        self.learner.executor.copy(&site.state.weights, &heads.weights, 0)?;
        site.doubted.ask(heads, &self.samples).map(Some)
    }

    /// Pseudo-labels come from the model that the site has received and last one round, so a
    /// checkpoint need not hold them.
    fn pool(&mut self, index: usize) -> Result<Pool> {
        let (phase, settings, site) = (self.phase, self.settings, &self.all[index]);
        let mut examples = site.examples.clone();
        if site.is_outvoted() {
            site.doubted.remove_from(&mut examples);
            // Its drift correction balances the others', so it must go on training.
            if examples.is_empty() {
                examples = self.simulated.to_vec();
            }
        }
        if let Some(teacher) = &mut self.teacher
            && phase.done(settings, site.progress.base) >= settings.fine_tuning.pseudo_labels_from
        {
            let (mut chosen, random) =
                (site.unlabelled.clone(), &mut site.round_random().named("teacher"));
            random.shuffle(&mut chosen);
            // Looking at a recording costs a quarter of training on one.
            chosen.truncate(site.sampling.recordings(site.examples.len()));
            let recordings = (&site.examples[..], &chosen[..]);
            examples.extend(teacher.label(
                &site.state.weights,
                &self.samples,
                recordings,
                random,
            )?);
        }
        let is_quiet = |one: &&Example| one.class.is_some_and(|class| self.harmless[class]);
        let quiet = examples.iter().filter(is_quiet).map(|one| one.sample).collect();
        Ok(Pool {
            examples,
            quiet,
            simulated: self.simulated.clone(),
            anchors: site.anchors.clone(),
        })
    }

    /// What a site last received or, after a round, what it trained.
    pub fn weights(&self, index: usize) -> Result<Weights> {
        let read = drift::shared(&self.all[index].state).map(|it| self.learner.executor.read(it.0));
        self.finite(&read.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Gives a site this `version` of the global model.
    pub fn receive(&mut self, index: usize, version: usize, weights: &Weights) -> Result<()> {
        self.all[index].progress.base = version;
        let (global, rate) =
            (drift::pack(&self.learner.layout, weights)?, self.settings.transfer.drift_correction);
        let executor = self.learner.executor;
        drift::receive(executor, &self.all[index].state, &executor.upload(&global)?, rate)
    }

    /// Fails once training has diverged, so that no bad value is sent or stored.
    pub(super) fn finite(&self, flat: &[f32]) -> Result<Weights> {
        let weights = drift::unpack(&self.learner.layout, flat);
        match weights.first_not_finite() {
            Some(name) => Err(Error::Diverged(name.into())),
            None => Ok(weights),
        }
    }

    fn write(&self, array: &Array, weights: &Weights) -> Result<()> {
        Ok(self.learner.executor.write(array, 0, &self.learner.layout.pack(weights)?)?)
    }

    /// Every array that changes, with the prefix of its tensors in a checkpoint.
    fn arrays(&self) -> impl Iterator<Item = (String, &Array)> {
        self.all.iter().enumerate().flat_map(|(index, site)| {
            site.state.arrays().map(move |(name, array)| (format!("sites.{index}.{name}."), array))
        })
    }

    pub fn snapshot(&self) -> Result<(Weights, Vec<SiteProgress>)> {
        let mut tensors = Weights::default();
        for (prefix, array) in self.arrays() {
            tensors.insert_all(&prefix, self.finite(&self.learner.executor.read(array)?)?);
        }
        Ok((tensors, self.all.iter().map(|site| site.progress).collect()))
    }

    pub fn restore(&mut self, tensors: &Weights, progress: Vec<SiteProgress>) -> Result<()> {
        self.arrays().try_for_each(|(prefix, array)| self.write(array, &tensors.under(&prefix)))?;
        self.all.iter_mut().zip(progress).for_each(|(site, saved)| site.progress = saved);
        Ok(())
    }
}
