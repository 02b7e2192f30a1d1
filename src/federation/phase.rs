//! The two phases of a run: what each trains, and how fast.

use serde::{Deserialize, Serialize};

use crate::data::Input;
use crate::run::{FineTuning, Schedule, Settings, Transfer};
use crate::train::{Recipe, Task};
use crate::watcher::Event;

/// What frozen batch norm leaves of the learning rate. It no longer absorbs a change in the scale of
/// a layer, and at the full rate training diverges.
const FROZEN_NORM_RATE: f64 = 0.2;

/// A part of a run, with its own rounds and its own global model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Self-supervised, on all recordings.
    Pretrain,
    /// Classification, on the labelled recordings.
    Downstream,
}

impl Phase {
    /// For people.
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Pretrain { "pretraining" } else { "training" }
    }

    pub(crate) fn schedule(self, settings: &Settings) -> Schedule {
        if self == Self::Pretrain { settings.pretrain } else { settings.downstream }
    }

    pub(crate) fn task(self, settings: &Settings, classes: usize) -> Task {
        let (own, dropout) = (settings.self_supervision, settings.downstream.dropout);
        match self {
            Self::Pretrain => Task::Pretrain { predictor: own.predictor, normalize: own.normalize },
            Self::Downstream => Task::Classify { classes, dropout },
        }
    }

    pub(crate) fn recipe(self, settings: &Settings, input: Input, classes: usize) -> Recipe {
        let (Schedule { frozen, augment, .. }, task) =
            (self.schedule(settings), self.task(settings, classes));
        let noise = settings.augmentation.recorded_noise + settings.augmentation.made_up_noise;
        let layered = augment && noise > 0.0 && input.is_prpd();
        let masking = self.fine_tuning(settings).mask_absent_classes;
        let (backbone, corrected) = (settings.backbone, self.corrects_drift(settings));
        Recipe { backbone, frozen, input, augment, layered, masking, corrected, task }
    }

    /// What of the settings' fine-tuning applies to this phase.
    pub(crate) fn fine_tuning(self, settings: &Settings) -> FineTuning {
        let applies = self == Self::Downstream && !settings.downstream.frozen;
        let warm_up = if self == Self::Downstream { settings.fine_tuning.warm_up } else { 0.0 };
        if applies { settings.fine_tuning } else { FineTuning { warm_up, ..FineTuning::OFF } }
    }

    /// Without augmentation, a frozen backbone gives the same output in every step.
    pub(crate) fn has_fixed_features(self, settings: &Settings) -> bool {
        let Schedule { frozen, augment, .. } = self.schedule(settings);
        frozen && !augment
    }

    /// What of the settings' transfer applies to this phase.
    pub(crate) fn transfer(self, settings: &Settings) -> Transfer {
        if self.has_fixed_features(settings) { settings.transfer } else { Transfer::default() }
    }

    /// Whether the sites correct their drift, and so share their gradients beside their weights.
    pub(crate) fn corrects_drift(self, settings: &Settings) -> bool {
        self.schedule(settings).federated && self.transfer(settings).drift_correction > 0.0
    }

    /// The share of the phase that is over at version `base`.
    pub(crate) fn done(self, settings: &Settings, base: usize) -> f64 {
        base as f64 / self.schedule(settings).rounds as f64
    }

    pub(crate) fn has_frozen_norm(self, settings: &Settings, base: usize) -> bool {
        self.done(settings, base) >= self.fine_tuning(settings).frozen_norm_from
    }

    /// Of a round that starts from version `base`.
    pub(crate) fn learning_rate(self, settings: &Settings, base: usize) -> f64 {
        let Schedule { cosine, rounds, learning_rate, .. } = self.schedule(settings);
        let fall = if cosine { std::f64::consts::PI * base as f64 / rounds as f64 } else { 0.0 };
        let rise = (self.done(settings, base + 1) / self.fine_tuning(settings).warm_up).min(1.0);
        let norm = if self.has_frozen_norm(settings, base) { FROZEN_NORM_RATE } else { 1.0 };
        learning_rate * rise * norm * (1.0 + fall.cos()) / 2.0
    }

    /// The warning about a site that had no say in this phase.
    pub(crate) fn ended_without(self, site: &str) -> Event {
        let name = self.name();
        Event::Warning(format!(
            "{name} ended before site {site:?} sent an update\nhint: raise the phase's `rounds`"
        ))
    }
}
