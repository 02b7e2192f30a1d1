//! The whole job: read, pretrain, train downstream, store and score.

mod conclusion;
mod features;
mod phases;

use std::collections::HashSet;

pub use conclusion::Outcome;
pub use phases::CHECKPOINT_EVERY;

use crate::data::Entry;
use crate::error::{Error, Result};
use crate::federation::{Phase, Update};
use crate::kernels::{Executor, Weights};
use crate::run::{
    Checkpoint, FleetData, Journal, earlier_run, inherit_heads, starting_backbone, starting_heads,
};
use crate::{diagnose::*, run::*, watcher::*};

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
