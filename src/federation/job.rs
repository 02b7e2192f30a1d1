//! The whole job: read, pretrain, train downstream, store and score.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, Journal};
use super::fleet_data::FleetData;
use super::local_sites::LocalSites;
use super::phase::{Phase, Update};
use super::simulation::Simulation;
use super::starting_weights::{earlier_run, inherit_heads, starting_backbone, starting_heads};
use crate::data::Entry;
use crate::error::{Error, Result};
use crate::graph::Executor;
use crate::model::Weights;
use crate::train::*;

pub const CHECKPOINT_EVERY: Duration = Duration::from_secs(30);
/// Embeddings of length 1 that lie closer together than this are one point.
const COLLAPSED_SPREAD: f32 = 0.01;
/// Recordings of each site on which the spread is measured.
const SPREAD_SAMPLE: usize = 32;

/// What to do about a run that is already in the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Refuse.
    New,
    Overwrite,
    Resume,
}

pub struct Job<'a> {
    pub executor: &'a dyn Executor,
    pub settings: &'a Settings,
    pub entries: &'a [Entry],
    /// Without them, a share of `entries` is held out.
    pub test: Option<&'a [Entry]>,
    pub folder: &'a RunFolder,
    pub start: Start,
    pub watcher: Watcher<'a>,
}

#[derive(Debug)]
pub struct Outcome {
    pub model: TrainedModel,
    /// Absent if there was nothing to test on.
    pub evaluation: Option<Evaluation>,
    /// How far apart the pretrained embeddings lie; see [`spread`].
    pub spread: Option<f32>,
    /// The recordings that it trained on, labelled or not.
    pub training: Vec<Entry>,
}

impl Job<'_> {
    pub fn run(&self) -> Result<Outcome> {
        let named: HashSet<_> = self.entries.iter().map(|entry| &entry.site).collect();
        let settings = &self.settings.for_sites(self.settings.data.deal_to.unwrap_or(named.len()));
        Job { settings, ..*self }.run_as_stated()
    }

    fn run_as_stated(&self) -> Result<Outcome> {
        let Self { executor, settings, folder, watcher, .. } = *self;
        settings.check()?;
        if self.start == Start::New && folder.holds_a_run() {
            return Err(folder.refuse_overwriting());
        }
        let mut checkpoint = match self.start {
            Start::Resume => Checkpoint::load(folder, settings)?,
            _ => self.first_checkpoint(Phase::first(settings), starting_backbone(settings)?),
        };
        executor.reuse(&checkpoint.journal.choices);
        let earlier_run = earlier_run(settings);
        let earlier = earlier_run.as_ref().map(RunFolder::model).transpose()?;
        let parts = earlier_run.map(|run| run.parts()).unwrap_or_default();
        let data =
            FleetData::load_after(parts, executor, settings, self.entries, self.test, watcher)?;
        check_classes(&data.classes)?;
        self.check_sites(&data)?;
        if self.start == Start::Resume {
            self.check_resumable(&checkpoint.journal, &data)?;
        } else {
            checkpoint.journal.data = data.fingerprint();
            let mut heads = starting_heads(settings, data.classes.len());
            if let Some(earlier) = &earlier {
                inherit_heads(&mut heads, &data.classes, earlier)?;
            }
            checkpoint.start.insert_all("", heads);
        }

        if checkpoint.journal.phase == Phase::Pretrain {
            let global = self.run_phase(&mut checkpoint, &data, None)?.global()?;
            checkpoint.start.insert_all("", global);
            checkpoint.journal.spread = self.measure_spread(&data, &checkpoint.start)?;
            (checkpoint.journal.phase, checkpoint.journal.progress) = (Phase::Downstream, None);
        }
        let spread = checkpoint.journal.spread;
        self.warn_if_collapsed(spread);
        let mut model = self.downstream(&mut checkpoint, &data)?;
        // A calibration says nothing of other classes.
        if let Some(earlier) = earlier.filter(|earlier| earlier.description.classes == data.classes)
        {
            model.description.calibrations = earlier.description.calibrations;
        }
        self.conclude(&data, model, spread)
    }

    /// Step 4 alone, for a site of a fleet that pretrained the whole network `start` with the help
    /// of its `updates`. The folder is the run's already.
    pub fn train_alone(
        &self,
        data: &FleetData,
        start: Weights,
        updates: Vec<Update>,
    ) -> Result<TrainedModel> {
        let mut checkpoint = self.first_checkpoint(Phase::Downstream, start);
        (checkpoint.journal.updates, checkpoint.has_folder) = (updates, true);
        if self.folder.checkpoint().exists() {
            checkpoint = Checkpoint::load(self.folder, self.settings)?;
        }
        self.downstream(&mut checkpoint, data)
    }

    /// How every run ends where there are recordings: it calibrates, stores and scores the model.
    pub fn conclude(
        &self,
        data: &FleetData,
        mut model: TrainedModel,
        spread: Option<f32>,
    ) -> Result<Outcome> {
        let Self { executor, folder, watcher, .. } = *self;
        // In a fleet, only the site knows these.
        (model.description.encoding, model.description.harmless) =
            (data.encoding.clone(), data.harmless.clone());
        let unknown =
            |class: &&String| !data.classes.contains(class) && !usual_harmless().contains(class);
        for class in data.harmless.iter().filter(unknown) {
            self.watcher
                .warn(format!("dataset.toml calls {class:?} harmless, but there is no such class"));
        }
        let (settings, training, validation) =
            (VerdictSettings::of(self.settings), &data.training, &data.validation);
        let model =
            Calibrator { executor, settings, training, validation, watcher }.finish(model)?;
        folder.write_model(&model)?;
        let test = self.scorable(data, &model);
        let score =
            || evaluate(executor, &model, &test, None, &folder.trained_on(), &data.split, watcher);
        let evaluation = (!test.is_empty()).then(score).transpose()?;
        folder.finish(evaluation.as_ref())?;
        Ok(Outcome { model, evaluation, spread, training: training.clone() })
    }

    pub fn warn_if_collapsed(&self, spread: Option<f32>) {
        if let Some(spread) = spread.filter(|&spread| spread < COLLAPSED_SPREAD) {
            self.watcher.warn(format!(
                "the representation collapsed in pretraining: all recordings have nearly the same \
                 embedding (spread {spread:.4})\nhint: a backbone of random weights does this; \
                 otherwise check that the recordings differ, and lower pretrain.learning_rate"
            ));
        }
    }

    /// Of a model that all sites share.
    fn describe(&self, data: &FleetData) -> Description {
        let (kinds, classes) = (data.kinds.clone(), data.classes.clone());
        Description::new(self.settings, data.input, kinds, data.encoding.clone(), classes)
    }

    /// The labelled test recordings for which there is a model.
    fn scorable(&self, data: &FleetData, model: &TrainedModel) -> Vec<Entry> {
        let sites = &model.description.sites;
        let labelled = data.test.iter().filter(|entry| entry.class.is_some()).cloned();
        let (test, foreign): (Vec<_>, Vec<_>) =
            labelled.partition(|entry| sites.is_empty() || sites.contains(&entry.site));
        if !foreign.is_empty() {
            self.watcher.warn(format!(
                "{} test recordings are not scored, as their sites have no model\n\
                 hint: score them with `ssafl evaluate --site`",
                foreign.len()
            ));
        } else if test.is_empty() && (self.test.is_some() || self.settings.data.holdout > 0.0) {
            self.watcher.warn("the model is not scored: there are no labelled test recordings");
        }
        test
    }

    fn first_checkpoint(&self, phase: Phase, start: Weights) -> Checkpoint {
        let journal = Journal {
            settings: self.settings.to_toml(),
            data: 0,
            arithmetic: self.executor.arithmetic(),
            choices: String::new(),
            phase,
            progress: None,
            updates: Vec::new(),
            spread: None,
        };
        Checkpoint { journal, start, tensors: Weights::default(), has_folder: false }
    }

    pub fn check_sites(&self, data: &FleetData) -> Result<()> {
        for (name, examples) in &data.sites {
            if !self.settings.downstream.federated
                && examples.iter().all(|example| example.class.is_none())
            {
                let cause =
                    format!("site {name:?} has no labelled recordings, so it cannot train alone");
                return Err(Error::invalid(
                    cause,
                    "label some, or set downstream.federated = true",
                ));
            }
        }
        Ok(())
    }

    fn check_resumable(&self, journal: &Journal, data: &FleetData) -> Result<()> {
        self.folder.check_same_data(journal.data, data.fingerprint())?;
        if journal.arithmetic != self.executor.arithmetic() {
            self.watcher
                .warn(format!("the run began on {}; rounding differs here", journal.arithmetic));
        }
        Ok(())
    }

    /// The sites at the start of a phase. `features` are from [`Self::cache_features`].
    pub fn local_sites<'s>(
        &'s self,
        phase: Phase,
        data: &'s FleetData,
        features: Option<&'s Samples>,
        start: &Weights,
    ) -> Result<LocalSites<'s>> {
        self.watcher.begin("preparing", 0);
        let inputs = match features {
            Some(features) => (Input::Features(self.settings.backbone.features()), features),
            None => (data.input, &data.samples),
        };
        LocalSites::new(self.executor, phase, self.settings, data, inputs, start)
    }

    /// Runs the checkpoint's phase to its end. On any error but a stop, the last checkpoint stays.
    fn run_phase<'s>(
        &'s self,
        checkpoint: &mut Checkpoint,
        data: &'s FleetData,
        features: Option<&'s Samples>,
    ) -> Result<Simulation<'s>> {
        let (phase, tell) = (checkpoint.journal.phase, self.watcher.tell);
        let local = self.local_sites(phase, data, features, &checkpoint.start)?;
        let mut simulation = Simulation::new(local, &checkpoint.start)?;
        checkpoint.journal.choices = self.executor.choices();
        if let Some(progress) = checkpoint.journal.progress.take() {
            simulation.restore(&std::mem::take(&mut checkpoint.tensors), progress)?;
        } else {
            // An earlier run is replaced only once this one is known to fit the device.
            if !std::mem::replace(&mut checkpoint.has_folder, true) {
                self.folder.begin(self.settings, &data.listing)?;
            }
            checkpoint.save(self.folder, simulation.snapshot()?)?;
        }
        let name = phase.name();
        tell(Event::Stage { name, done: simulation.rounds_done(), total: simulation.rounds() });
        let mut saved = Instant::now();
        while simulation.rounds_done() < simulation.rounds() {
            let update = match simulation.advance(self.watcher) {
                Err(Error::Stopped) => {
                    checkpoint.save(self.folder, simulation.snapshot()?)?;
                    return Err(Error::Stopped);
                }
                result => result?,
            };
            tell(Event::Advance { steps: 1, loss: Some(update.loss) });
            checkpoint.journal.updates.push(update);
            if saved.elapsed() >= CHECKPOINT_EVERY
                || simulation.rounds_done() == simulation.rounds()
            {
                checkpoint.save(self.folder, simulation.snapshot()?)?;
                saved = Instant::now();
            }
        }
        for site in simulation.local.sites.iter().filter(|site| site.progress.rounds == 0) {
            tell(phase.ended_without(&site.name));
        }
        Ok(simulation)
    }

    fn inference(&self, data: &FleetData, output: Output, weights: &Weights) -> Result<Inference> {
        Inference::new(
            self.executor,
            self.settings.backbone,
            data.input,
            output,
            weights,
            data.input.inference_batch(),
        )
    }

    /// Each site measures its own, so no embedding leaves it.
    pub fn measure_spread(&self, data: &FleetData, weights: &Weights) -> Result<Option<f32>> {
        let mut inference = self.inference(data, Output::Embedding, weights)?;
        let mut widest = None;
        for examples in data.sites.values().filter(|examples| examples.len() > 1) {
            self.watcher.go_on()?;
            let evenly = examples.iter().step_by(examples.len().div_ceil(SPREAD_SAMPLE));
            let indices: Vec<_> = evenly.map(|example| example.sample).collect();
            widest =
                Some(spread(&inference.run(&data.samples, &indices)?).max(widest.unwrap_or(0.0)));
        }
        Ok(widest)
    }

    /// The frozen backbone's output for each labelled recording, at the recording's own index, if
    /// it stays the same throughout the downstream phase.
    pub fn cache_features(&self, data: &FleetData, weights: &Weights) -> Result<Option<Samples>> {
        if !self.settings.downstream.frozen || self.settings.downstream.augment {
            return Ok(None);
        }
        let labelled = data.sites.values().flatten().filter(|example| example.class.is_some());
        let indices: Vec<_> = labelled.map(|example| example.sample).collect();
        self.watcher.begin("features", indices.len());
        let mut inference = self.inference(data, Output::Features, weights)?;
        let len = self.settings.backbone.features();
        let mut table = vec![0.0; len * data.listing.len()];
        for batch in indices.chunks(data.input.inference_batch()) {
            self.watcher.go_on()?;
            for (index, row) in batch.iter().zip(inference.run(&data.samples, batch)?) {
                table[index * len..][..len].copy_from_slice(&row);
            }
            self.watcher.advance(batch.len());
        }
        let mut samples = Samples::new(len, Samples::DEVICE_ROOM);
        samples.extend(self.executor, &table)?;
        Ok(Some(samples.settle(self.executor)?))
    }

    /// Step 4.
    fn downstream(&self, checkpoint: &mut Checkpoint, data: &FleetData) -> Result<TrainedModel> {
        let features = self.cache_features(data, &checkpoint.start)?;
        let simulation = self.run_phase(checkpoint, data, features.as_ref())?;

        let mut weights = Phase::Downstream.frozen_part(self.settings, &checkpoint.start)?;
        let mut description = self.describe(data);
        if self.settings.downstream.federated {
            weights.insert_all("", simulation.global()?);
        } else {
            for (index, site) in simulation.local.sites.iter().enumerate() {
                weights.insert_all(
                    &TrainedModel::site_prefix(index),
                    simulation.local.named(&site.state.weights)?,
                );
                description.sites.push(site.name.clone());
            }
        }
        Ok(TrainedModel { description, weights })
    }
}

/// Of all sites together; one site of a fleet may have fewer.
fn check_classes(classes: &[String]) -> Result<()> {
    if classes.len() < 2 {
        let cause = format!(
            "training needs labelled recordings of two classes or more, and found {classes:?}"
        );
        return Err(Error::invalid(cause, "put recordings in folders named after their classes"));
    }
    Ok(())
}
