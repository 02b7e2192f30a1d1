//! All that a run needs to go on exactly where it was, in one file.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::federation::{Phase, Progress, Update};
use crate::kernels::Weights;
use crate::run::{RunFolder, Settings};

const START: &str = "start.";

/// The part of a checkpoint that is not tensors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    /// As TOML.
    pub settings: String,
    /// The data's fingerprint.
    pub data: u64,
    /// The device and its precision.
    pub arithmetic: String,
    /// The kernel variants that were measured for this run.
    #[serde(default)]
    pub choices: String,
    pub phase: Phase,
    /// Absent before the phase has begun.
    pub progress: Option<Progress>,
    pub updates: Vec<Update>,
    /// Of the pretrained embeddings, at the site where it is widest.
    pub spread: Option<f32>,
}

pub struct Checkpoint {
    pub journal: Journal,
    /// The whole network as the phase received it, so that resuming needs no download.
    pub start: Weights,
    /// The simulation's arrays, between loading and restoring them.
    pub tensors: Weights,
    /// Whether the folder is this run's already, and no earlier one's.
    pub has_folder: bool,
}

impl Checkpoint {
    pub fn load(folder: &RunFolder, settings: &Settings) -> Result<Self> {
        if !folder.checkpoint().exists() {
            let cause =
                if folder.is_finished() { "this run has finished" } else { "has no checkpoint" };
            return Err(Error::at(
                folder.path(),
                cause,
                "to train anew, pass --force instead of --resume",
            ));
        }
        let (tensors, journal) = crate::weights::load::<Journal>(&folder.checkpoint())?;
        folder.check_same_settings(&journal.settings, settings)?;
        Ok(Self { journal, start: tensors.under(START), tensors, has_folder: true })
    }

    /// Never replaces a good checkpoint with one that has diverged.
    pub fn save(
        &mut self,
        folder: &RunFolder,
        (mut tensors, progress): (Weights, Progress),
    ) -> Result<()> {
        if let Some(name) = tensors.first_not_finite() {
            return Err(Error::Diverged(name.to_owned()));
        }
        tensors.insert_all(START, self.start.clone());
        self.journal.progress = Some(progress);
        crate::weights::save(&folder.checkpoint(), &tensors, &self.journal)?;
        folder.write_metrics(&self.journal.updates)
    }
}
