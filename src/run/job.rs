//! The work of a run on one device: the phases with their checkpoints, and the conclusion.

use std::mem::take;
use std::time::Instant;

use itertools::Itertools;

use super::{CHECKPOINT_EVERY, Checkpoint, RunFolder, Settings, TrainingData, VerdictSettings};
use crate::diagnose::{
    Calibrator, Description, Evaluation, Examiner, TrainedModel, score, usual_harmless,
};
use crate::error::{Error, Result};
use crate::federation::{Phase, Simulation, Sites, Step, Update};
use crate::kernels::{Executor, Weights};
use crate::report::of_run;
use crate::watcher::{Event, Watcher};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub executor: &'a dyn Executor,
    pub settings: &'a Settings,
    pub data: &'a TrainingData,
    pub folder: &'a RunFolder,
    pub watcher: Watcher<'a>,
}

pub struct Outcome {
    pub model: TrainedModel,
    /// Absent if there was nothing to test on.
    pub evaluation: Option<Evaluation>,
}

impl<'a> Job<'a> {
    /// The state of a run that is about to begin `phase` from the whole network `start`.
    pub fn checkpoint_before(self, phase: Phase, start: Weights) -> Checkpoint {
        Checkpoint {
            settings: self.settings.to_toml(),
            data: self.data.fingerprint(),
            arithmetic: self.executor.arithmetic(),
            choices: String::new(),
            phase,
            progress: None,
            updates: Vec::new(),
            start,
            tensors: Weights::default(),
        }
    }

    pub fn sites(self, phase: Phase, start: &Weights) -> Result<Sites<'a>> {
        Sites::new(self.executor, self.settings, self.data, phase, start, self.watcher)
    }

    /// Runs the remaining phases with all sites in this process. With `replace`, the folder's
    /// earlier run is removed once this one is known to fit the device.
    pub fn simulate(self, mut checkpoint: Checkpoint, mut replace: bool) -> Result<TrainedModel> {
        let Self { executor, settings, data, folder, watcher } = self;
        if checkpoint.arithmetic != executor.arithmetic() {
            watcher
                .warn(format!("the run began on {}; rounding differs here", checkpoint.arithmetic));
        }
        executor.reuse(&checkpoint.choices);
        let mut step = Step::Train(checkpoint.phase, take(&mut checkpoint.start));
        let mut saved = checkpoint.progress.take();
        let weights = loop {
            let (phase, start) = match step {
                Step::Train(phase, start) => (phase, start),
                Step::Done(weights) => break weights,
            };
            let mut simulation = Simulation::new(self.sites(phase, &start)?, start)?;
            checkpoint.choices = executor.choices();
            if take(&mut replace) {
                folder.begin(settings, &data.listing)?;
            }
            match saved.take() {
                Some(progress) => simulation.restore(&take(&mut checkpoint.tensors), progress)?,
                None => checkpoint.save(folder, &simulation)?,
            }
            self.run_phase(&mut simulation, &mut checkpoint)?;
            step = simulation.end()?;
        };
        let (encoding, classes) = (data.encoding.clone(), data.classes.clone());
        let mut description =
            Description::new(settings, data.input, data.kinds(), encoding, classes);
        if !settings.downstream.federated {
            description.sites = data.sites().into_keys().map_into().collect();
        }
        Ok(TrainedModel { description, weights })
    }

    /// On any error but a stop, the last checkpoint stays.
    fn run_phase(self, simulation: &mut Simulation, checkpoint: &mut Checkpoint) -> Result<()> {
        let (phase, total, tell) = (simulation.sites.phase, simulation.rounds(), self.watcher.tell);
        tell(Event::Stage { name: phase.name(), done: simulation.rounds_done(), total });
        let mut saved = Instant::now();
        while simulation.rounds_done() < total {
            let update = match simulation.advance(self.watcher) {
                Err(Error::Stopped) => {
                    return checkpoint.save(self.folder, simulation).and(Err(Error::Stopped));
                }
                result => result?,
            };
            tell(Event::Advance { steps: 1, loss: Some(update.loss) });
            checkpoint.updates.push(update);
            // Freezing batch norm compiles a new program.
            checkpoint.choices = self.executor.choices();
            if saved.elapsed() >= CHECKPOINT_EVERY || simulation.rounds_done() == total {
                checkpoint.save(self.folder, simulation)?;
                saved = Instant::now();
            }
        }
        let silent = simulation.sites.all.iter().filter(|site| site.progress.rounds == 0);
        silent.for_each(|site| tell(phase.ended_without(&site.name)));
        Ok(())
    }

    /// Those here that have left out labels which the other sites contradict.
    pub fn outvoted_sites(self) -> Vec<String> {
        let updates = self.folder.metrics::<Update>().into_iter();
        updates.filter(|update| update.outvoted).map(|update| update.site).unique().collect()
    }

    pub fn calibrator(self, outvoted: &'a [String]) -> Calibrator<'a> {
        let Self { executor, data, watcher, .. } = self;
        let (training, validation) = (&data.training, &data.validation);
        let settings = VerdictSettings::of(self.settings);
        Calibrator { executor, settings, training, validation, outvoted, watcher }
    }

    /// Ends a run whose recordings are all here: it calibrates, stores and scores the model.
    pub fn conclude(self, mut model: TrainedModel, with_report: bool) -> Result<Outcome> {
        let Self { data, watcher, .. } = self;
        (model.description.encoding, model.description.harmless) =
            (data.encoding.clone(), data.harmless.clone());
        let outvoted = self.outvoted_sites();
        model.description.encoding.quiet = data.quiet(&outvoted);
        let unknown =
            |class: &&String| !data.classes.contains(class) && !usual_harmless().contains(class);
        for class in data.harmless.iter().filter(unknown) {
            watcher
                .warn(format!("dataset.toml calls {class:?} harmless, but there is no such class"));
        }
        self.store_and_score(self.calibrator(&outvoted).finish(model)?, with_report)
    }

    pub fn store_and_score(self, model: TrainedModel, with_report: bool) -> Result<Outcome> {
        let Self { executor, data, folder, watcher, .. } = self;
        folder.write_model(&model)?;
        let examiner = Examiner { executor, model: &model, site: None, watcher };
        let evaluation = self.evaluate(examiner)?;
        if with_report {
            of_run(examiner, folder, &data.training, evaluation.as_ref())?;
        }
        folder.finish(evaluation.as_ref())?;
        Ok(Outcome { model, evaluation })
    }

    /// On the labelled test recordings for which there is a model.
    fn evaluate(self, examiner: Examiner) -> Result<Option<Evaluation>> {
        let (Self { data, watcher, .. }, model) = (self, &examiner.model.description);
        let labelled = data.test.iter().filter(|one| one.entry.class.is_some());
        let (test, foreign): (Vec<_>, Vec<_>) = labelled
            .partition(|one| model.sites.is_empty() || model.sites.contains(&one.entry.site));
        if !foreign.is_empty() {
            watcher.warn(format!(
                "{} test recordings are not scored, as their sites have no model\n\
                 hint: evaluate them with another site's model, chosen by `Model::of_site`",
                foreign.len()
            ));
        } else if test.is_empty() && (!data.test.is_empty() || self.settings.data.holdout > 0.0) {
            watcher.warn("the model is not scored: there are no labelled test recordings");
        }
        let cases = examiner.samples("evaluating", test.into_iter())?;
        Ok((!cases.is_empty())
            .then(|| score(model, cases, &self.folder.trained_on(), &data.split, watcher)))
    }
}
