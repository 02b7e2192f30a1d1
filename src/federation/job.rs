//! The whole job: read, pretrain, train downstream, store and score.

use std::path::Path;
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, Journal};
use super::fleet_data::FleetData;
use super::simulation::{Phase, Simulation};
use crate::data::Entry;
use crate::error::{Error, Result};
use crate::graph::Executor;
use crate::model::{self, Head, Layout, Weights};
use crate::random::Random;
use crate::train::*;

const CHECKPOINT_EVERY: Duration = Duration::from_secs(30);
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
}

impl Job<'_> {
    pub fn run(&self) -> Result<Outcome> {
        let Self { executor, settings, folder, watcher, .. } = *self;
        settings.check()?;
        if self.start == Start::New && folder.holds_a_run() {
            let hint =
                "continue it with --resume, replace it with --force, or choose another --out";
            return Err(Error::at(folder.path(), "already holds a run", hint));
        }
        let mut checkpoint = match self.start {
            Start::Resume => Checkpoint::load(folder, settings)?,
            _ => self.first_checkpoint()?,
        };
        let data = FleetData::load(executor, settings, self.entries, self.test, watcher)?;
        self.check_sites(&data)?;
        if self.start == Start::Resume {
            self.check_resumable(&checkpoint.journal, &data)?;
        } else {
            checkpoint.journal.data = data.fingerprint();
            let heads = [
                Head::Projector(settings.backbone),
                Head::Predictor,
                Head::Classifier(data.classes.len()),
            ];
            let layout = Layout::new(heads.into_iter().flat_map(Head::parameters).collect());
            checkpoint.start.insert_all("", layout.initial(&self.random()));
        }

        if checkpoint.journal.phase == Phase::Pretrain {
            let global =
                self.run_phase(&mut checkpoint, &data, (data.input, &data.samples))?.global()?;
            checkpoint.start.insert_all("", global);
            checkpoint.journal.spread = self.measure_spread(&data, &checkpoint.start)?;
            (checkpoint.journal.phase, checkpoint.journal.progress) = (Phase::Downstream, None);
        }
        let spread = checkpoint.journal.spread;
        if let Some(spread) = spread.filter(|&spread| spread < COLLAPSED_SPREAD) {
            self.warn(format!(
                "the representation collapsed in pretraining: all recordings have nearly the same \
                 embedding (spread {spread:.4})\nhint: a backbone of random weights does this; \
                 otherwise check that the recordings differ, and lower pretrain.learning_rate"
            ));
        }
        let model = self.downstream(&mut checkpoint, &data)?;
        folder.write_model(&model)?;
        let test = self.scorable(&data, &model);
        let score =
            || evaluate(executor, &model, &test, None, &folder.trained_on(), &data.split, watcher);
        let evaluation = (!test.is_empty()).then(score).transpose()?;
        folder.finish(evaluation.as_ref())?;
        Ok(Outcome { model, evaluation, spread })
    }

    /// The labelled test recordings for which there is a model.
    fn scorable(&self, data: &FleetData, model: &TrainedModel) -> Vec<Entry> {
        let sites = &model.description.sites;
        let labelled = data.test.iter().filter(|entry| entry.class.is_some()).cloned();
        let (test, foreign): (Vec<_>, Vec<_>) =
            labelled.partition(|entry| sites.is_empty() || sites.contains(&entry.site));
        if !foreign.is_empty() {
            self.warn(format!(
                "{} test recordings are not scored, as their sites have no model\n\
                 hint: score them with `ssafl evaluate --site`",
                foreign.len()
            ));
        } else if test.is_empty() && (self.test.is_some() || self.settings.data.holdout > 0.0) {
            self.warn("the model is not scored: there are no labelled test recordings".into());
        }
        test
    }

    fn random(&self) -> Random {
        Random::new(self.settings.seed.into()).named("weights")
    }

    fn warn(&self, text: String) {
        (self.watcher.tell)(Event::Warning(text));
    }

    fn first_checkpoint(&self) -> Result<Checkpoint> {
        let Settings { backbone, pretrain, .. } = *self.settings;
        let start = match self.settings.weights.as_str() {
            "none" => Layout::new(backbone.parameters()).initial(&self.random()),
            "pretrained" => model::load_backbone(backbone, &model::pretrained_file(backbone)?)?,
            path => model::load_backbone(backbone, Path::new(path))?,
        };
        let journal = Journal {
            settings: self.settings.to_toml(),
            data: 0,
            arithmetic: self.executor.arithmetic(),
            phase: if pretrain.rounds > 0 { Phase::Pretrain } else { Phase::Downstream },
            progress: None,
            updates: Vec::new(),
            spread: None,
        };
        Ok(Checkpoint { journal, start, tensors: Weights::default() })
    }

    fn check_sites(&self, data: &FleetData) -> Result<()> {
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
        if journal.data != data.fingerprint() {
            let hint = "resume with the same recordings and the same --test, or start a new run";
            return Err(Error::at(self.folder.path(), "began with other data", hint));
        }
        if journal.arithmetic != self.executor.arithmetic() {
            self.warn(format!("the run began on {}; rounding differs here", journal.arithmetic));
        }
        Ok(())
    }

    /// Runs the checkpoint's phase to its end. On any error but a stop, the last checkpoint stays.
    fn run_phase<'s>(
        &'s self,
        checkpoint: &mut Checkpoint,
        data: &FleetData,
        inputs: (Input, &'s Samples),
    ) -> Result<Simulation<'s>> {
        let (phase, tell) = (checkpoint.journal.phase, self.watcher.tell);
        tell(Event::Stage { name: "preparing", done: 0, total: 0 });
        let mut simulation =
            Simulation::new(self.executor, phase, self.settings, data, inputs, &checkpoint.start)?;
        if let Some(progress) = checkpoint.journal.progress.take() {
            simulation.restore(&std::mem::take(&mut checkpoint.tensors), progress)?;
        } else {
            // An earlier run is replaced only once this one is known to fit the device.
            if checkpoint.journal.updates.is_empty() {
                self.folder.begin(self.settings, &data.listing)?;
            }
            checkpoint.save(self.folder, simulation.snapshot()?)?;
        }
        let name = if phase == Phase::Pretrain { "pretraining" } else { "training" };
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
        for site in simulation.sites.iter().filter(|site| site.progress.rounds == 0) {
            self.warn(format!(
                "{name} ended before site {:?} sent an update; give it more rounds",
                site.name
            ));
        }
        Ok(simulation)
    }

    fn inference(
        &self,
        data: &FleetData,
        output: Output,
        weights: &Weights,
    ) -> Result<Inference<'_>> {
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
    fn measure_spread(&self, data: &FleetData, weights: &Weights) -> Result<Option<f32>> {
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

    /// The frozen backbone's output for each labelled recording, at the recording's own index.
    fn cache_features(&self, data: &FleetData, weights: &Weights) -> Result<Samples> {
        let labelled = data.sites.values().flatten().filter(|example| example.class.is_some());
        let indices: Vec<_> = labelled.map(|example| example.sample).collect();
        (self.watcher.tell)(Event::Stage { name: "features", done: 0, total: indices.len() });
        let mut inference = self.inference(data, Output::Features, weights)?;
        let len = self.settings.backbone.features();
        let mut table = vec![0.0; len * data.listing.len()];
        for batch in indices.chunks(data.input.inference_batch()) {
            self.watcher.go_on()?;
            for (index, row) in batch.iter().zip(inference.run(&data.samples, batch)?) {
                table[index * len..][..len].copy_from_slice(&row);
            }
            (self.watcher.tell)(Event::Advance { steps: batch.len(), loss: None });
        }
        let mut samples = Samples::new(len, Samples::DEVICE_ROOM);
        samples.extend(self.executor, &table)?;
        Ok(samples.settle(self.executor)?)
    }

    /// Step 4.
    fn downstream(&self, checkpoint: &mut Checkpoint, data: &FleetData) -> Result<TrainedModel> {
        let Settings { backbone, downstream: schedule, .. } = *self.settings;
        let unchanging = schedule.frozen && !schedule.augment;
        let cached =
            unchanging.then(|| self.cache_features(data, &checkpoint.start)).transpose()?;
        let inputs = match &cached {
            Some(features) => (Input::Features(backbone.features()), features),
            None => (data.input, &data.samples),
        };
        let simulation = self.run_phase(checkpoint, data, inputs)?;

        let shared = Layout::new(if schedule.frozen { backbone.parameters() } else { Vec::new() });
        let mut weights = shared.unpack(&shared.pack(&checkpoint.start)?);
        let mut sites = Vec::new();
        if schedule.federated {
            weights.insert_all("", simulation.global()?);
        } else {
            for (index, site) in simulation.sites.iter().enumerate() {
                weights.insert_all(
                    &TrainedModel::site_prefix(index),
                    simulation.named(&site.state.weights)?,
                );
                sites.push(site.name.clone());
            }
        }
        let (kinds, classes) = (data.kinds.clone(), data.classes.clone());
        Ok(TrainedModel {
            description: Description { backbone, input: data.input, kinds, classes, sites },
            weights,
        })
    }
}
