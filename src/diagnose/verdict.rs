//! From the network's answer and the recording itself to a verdict.
//!
//! `no_defect` tells an engineer to walk away. It needs a sensor that could have heard a defect, a
//! recording that holds nothing that the network may have overlooked, and a model that has shown
//! how seldom it misses one.

use super::calibration::Calibration;
use super::diagnosis::{Evidence, Verdict};
use crate::data::encoding::{Profile, Quiet};
use crate::kernels::LEVELS;

/// Pulses below this share of the least that harmless recordings reached come from a deaf sensor.
const DEAF: f32 = 0.7;
/// Pulses that are so many times the most that harmless recordings reached are no noise.
const LARGE: f32 = 1.5;
const FULL_SCALE: f32 = (LEVELS - 1) as f32;

/// All that a verdict rests on.
pub struct Grounds<'a> {
    pub evidence: &'a Evidence,
    pub defect_probability: f32,
    pub unfamiliar: bool,
    /// How the recording's kind or range differs from training.
    pub difference: Option<&'a str>,
    pub calibration: Calibration,
    pub quiet: Quiet,
}

impl Grounds<'_> {
    /// With its reason, if it is `review`.
    pub fn verdict(&self) -> (Verdict, Option<String>) {
        let is_sure = self.defect_probability >= self.calibration.defect_from;
        if is_sure && !self.unfamiliar && !self.is_dead() {
            return (Verdict::Defect, None);
        }
        let reason = (self.of_sensor()).or_else(|| self.of_pulses()).or_else(|| self.of_model());
        (if reason.is_some() { Verdict::Review } else { Verdict::NoDefect }, reason)
    }

    /// Whether the recording shows nothing at all, so that no defect can be read from it either.
    pub fn is_dead(&self) -> bool {
        self.evidence.blank || self.evidence.profile.top <= 1 && self.is_deaf()
    }

    fn is_deaf(&self) -> bool {
        (self.evidence.profile.top as f32) < DEAF * self.quiet.top[0] as f32
    }

    /// Why a defect may be missing from the recording, or look different in it.
    fn of_sensor(&self) -> Option<String> {
        let (profile, quiet) = (&self.evidence.profile, self.quiet);
        let fewest_cycles = quiet.cycles as usize / 2;
        Some(if self.evidence.blank {
            "the recording is blank or saturated".into()
        } else if let Some(difference) = self.difference {
            format!("the recording {difference}")
        } else if profile.unsynchronised {
            "the recording is not synchronised with the voltage".into()
        } else if let Some(cycles) = profile.cycles.filter(|&cycles| cycles < fewest_cycles) {
            format!("the recording is too short: {cycles} cycles, and {fewest_cycles} are needed")
        } else if profile.pulses < (quiet.pulses / 2) as f32 {
            format!("the sensor may be dead: its count of pulses is only {:.0}", profile.pulses)
        } else if self.is_deaf() {
            format!("the sensor may be deaf: pulses reach only {}", share_of_range(profile))
        } else if profile.levels < quiet.levels as usize {
            "the sensor may be stuck: its pulses have only one or two amplitudes".into()
        } else {
            return None;
        })
    }

    /// Why the network may have overlooked a defect that is in the recording.
    fn of_pulses(&self) -> Option<String> {
        let (profile, most) = (&self.evidence.profile, self.quiet.top[1] as f32);
        // At least a quarter of the range, and at most halfway from the noise to full scale.
        let large = (LARGE * most).max(FULL_SCALE / 4.0).min((most + FULL_SCALE) / 2.0);
        Some(if self.unfamiliar {
            "the recording is unfamiliar: unlike those that the model learned from".into()
        } else if profile.detached && profile.top as f32 > large {
            format!("a few pulses stand far above the noise, at {}", share_of_range(profile))
        } else if profile.bunching >= (LARGE * self.quiet.bunching as f32).max(1.0) {
            "pulses crowd into a few cycles, as those of a defect that is seldom active do".into()
        } else {
            return None;
        })
    }

    fn of_model(&self) -> Option<String> {
        let probability = self.defect_probability;
        if probability >= self.calibration.no_defect_below {
            let percent = (100.0 * probability).ceil();
            Some(format!("the model is not sure: the probability of a defect is {percent}%"))
        } else if !self.calibration.bounds_misses() {
            Some("the model has too few labelled defects to tell how many it misses".into())
        } else {
            None
        }
    }
}

fn share_of_range(profile: &Profile) -> String {
    format!("{:.0}% of the range", 100.0 * profile.top as f32 / FULL_SCALE)
}
