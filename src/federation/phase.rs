//! The two phases of a run: what each trains, and how fast.

use serde::{Deserialize, Serialize};

use super::site::Rates;
use crate::error::Result;
use crate::kernels::{Layout, Weights};
use crate::run::{FineTuning, Schedule, Settings};
use crate::train::{Input, Recipe, Task};
use crate::watcher::Event;

/// What settled batch norms leave of the learning rate. They no longer absorb a change in the scale
/// of a layer, and at the full rate training diverges.
const SETTLED_RATE: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Pretrain,
    Downstream,
}

impl Phase {
    pub fn first(settings: &Settings) -> Self {
        if settings.pretrain.rounds > 0 { Self::Pretrain } else { Self::Downstream }
    }

    /// For people.
    pub fn name(self) -> &'static str {
        if self == Self::Pretrain { "pretraining" } else { "training" }
    }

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
        let noise = settings.augmentation.recorded_noise + settings.augmentation.made_up_noise;
        let layered = augment && noise > 0.0 && matches!(input, Input::Pattern { .. });
        let offsets = self.fine_tuning(settings).spare_absent_classes;
        Recipe { backbone: settings.backbone, frozen, input, augment, layered, offsets, task }
    }

    /// What of the settings' fine-tuning applies to this phase.
    pub fn fine_tuning(self, settings: &Settings) -> FineTuning {
        let applies = self == Self::Downstream && !settings.downstream.frozen;
        if applies { settings.fine_tuning } else { FineTuning::default() }
    }

    /// The share of the phase that is over at version `base`.
    pub fn done(self, settings: &Settings, base: usize) -> f64 {
        base as f64 / self.schedule(settings).rounds as f64
    }

    pub fn is_settled(self, settings: &Settings, base: usize) -> bool {
        self.done(settings, base) >= self.fine_tuning(settings).settled_from
    }

    /// The optimiser's settings for a round that starts from version `base`.
    pub fn rates(self, settings: &Settings, base: usize) -> Rates {
        let Schedule { cosine, rounds, learning_rate, .. } = self.schedule(settings);
        let fall = if cosine { std::f64::consts::PI * base as f64 / rounds as f64 } else { 0.0 };
        let rise = (self.done(settings, base + 1) / self.fine_tuning(settings).warm_up).min(1.0);
        let settled = if self.is_settled(settings, base) { SETTLED_RATE } else { 1.0 };
        Rates {
            learning: learning_rate * rise * settled * (1.0 + fall.cos()) / 2.0,
            weight_decay: settings.weight_decay,
            tau: settings.self_supervision.tau,
        }
    }

    /// What a model keeps of the whole network `start` beside what this phase trains.
    pub fn frozen_part(self, settings: &Settings, start: &Weights) -> Result<Weights> {
        let frozen = self.schedule(settings).frozen;
        let layout = Layout::new(if frozen { settings.backbone.parameters() } else { Vec::new() });
        Ok(layout.select(start)?)
    }

    /// The warning about a site that had no say in this phase.
    pub fn ended_without(self, site: &str) -> Event {
        let name = self.name();
        Event::Warning(format!(
            "{name} ended before site {site:?} sent an update; give it more rounds"
        ))
    }
}

/// One line of `metrics.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    pub phase: Phase,
    pub round: usize,
    pub site: String,
    /// On the phase's simulated clock; in a fleet, seconds since the run began.
    pub time: f64,
    pub loss: f32,
    /// Updates that the server took while this one trained. Absent where sites train alone.
    pub staleness: Option<usize>,
    pub alpha: Option<f64>,
}
