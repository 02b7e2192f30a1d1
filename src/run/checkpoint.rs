//! All that a run needs to go on exactly where it was, in one file.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{RunFolder, Settings};
use crate::error::Result;
use crate::federation::{Phase, Progress, Simulation, Update};
use crate::kernels::Weights;
use crate::weights;

pub const CHECKPOINT_EVERY: Duration = Duration::from_secs(30);
const START: &str = "start.";

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    /// As TOML.
    pub settings: String,
    /// The data's fingerprint.
    pub data: u64,
    /// The device and its precision.
    pub arithmetic: String,
    /// The kernel variants that were measured for this run.
    pub choices: String,
    pub phase: Phase,
    /// Absent before the phase has begun.
    pub progress: Option<Progress>,
    pub updates: Vec<Update>,
    /// The whole network as the phase received it, so that resuming needs no download.
    #[serde(skip)]
    pub start: Weights,
    /// The simulation's arrays, between loading and restoring them.
    #[serde(skip)]
    pub tensors: Weights,
}

impl Checkpoint {
    /// Refuses one that was made with other `settings`.
    pub fn load(folder: &RunFolder, settings: &Settings) -> Result<Self> {
        let (tensors, stored) = weights::load::<Self>(&folder.checkpoint())?;
        folder.check_same_settings(&stored.settings, settings)?;
        Ok(Self { start: tensors.under(START), tensors, ..stored })
    }

    pub fn save(&mut self, folder: &RunFolder, simulation: &Simulation) -> Result<()> {
        let (mut tensors, progress) = simulation.snapshot()?;
        tensors.insert_all(START, simulation.server.start.clone());
        (self.phase, self.progress) = (simulation.server.phase, Some(progress));
        weights::save(&folder.checkpoint(), &tensors, self)?;
        folder.write_metrics(&self.updates)
    }
}
