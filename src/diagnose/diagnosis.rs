//! What is found of one recording.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use crate::data::Entry;
use crate::data::encoding::{Measurements, Profile, Thumbnail};

/// What to do about a recording. The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It shows partial discharge.
    Defect,
    /// A person should look at it.
    Review,
    /// It shows a harmless class, and would have shown a defect.
    NoDefect,
}

impl Verdict {
    /// The worst first.
    pub const ALL: [Self; 3] = [Self::Defect, Self::Review, Self::NoDefect];

    /// As in JSON.
    pub fn name(self) -> &'static str {
        ["defect", "review", "no_defect"][self as usize]
    }
}

/// What a model learned from, where that was not recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LearnedFrom {
    /// The simulator alone.
    Simulation,
}

impl std::fmt::Display for LearnedFrom {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("learned from simulation")
    }
}

/// A recording's class and verdict.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// The likeliest class.
    pub class: String,
    /// Its probability.
    pub confidence: f32,
    /// The defects that are present, `class` first: none, one or several.
    pub sources: Vec<String>,
    /// Of every class.
    pub probabilities: BTreeMap<String, f32>,
    /// The sum over all classes but the harmless ones.
    pub defect_probability: f32,
    /// The recording is blank, saturated or unlike the training data, so the class means little.
    pub unfamiliar: bool,
    /// Its distance from the training data, as a multiple of the most that is familiar.
    pub novelty: Option<f32>,
    /// What to do about it.
    pub verdict: Verdict,
    /// Why the verdict is `review`, in plain words; otherwise absent.
    pub reason: Option<String>,
    /// Its amplitudes, pulse rate and clusters.
    pub measurements: Measurements,
    /// How the recording's kind or unit differs from training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Absent if the model learned from recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_from: Option<LearnedFrom>,
    /// What all this rests on.
    #[serde(skip)]
    pub evidence: Evidence,
}

/// What a diagnosis rests on. The network's outputs are means over the model's phase shifts.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// One for each class and then for each pair of defects that the model knows, before calibration.
    pub logits: Vec<f32>,
    /// The backbone's output.
    pub features: Vec<f32>,

    /// The sensor was dead or saturated.
    pub blank: bool,
    /// A hash of the recording's content, which copies among the results of one call share.
    pub fingerprint: u64,
    pub(crate) thumbnail: Thumbnail,
    pub(crate) profile: Arc<Profile>,
}

/// A recording and its diagnosis.
#[derive(Clone, Debug)]
pub struct Case {
    /// Its file, site, label, group and date.
    pub entry: Entry,
    /// What was found.
    pub diagnosis: Diagnosis,
}

impl Diagnosis {
    /// When it was recorded: as its name or a manifest says in `entry`, or else as the file does.
    pub fn date<'a>(&'a self, entry: &'a Entry) -> Option<&'a str> {
        entry.date.as_deref().or(self.evidence.profile.date.as_deref())
    }
}

impl Case {
    pub(crate) fn date(&self) -> Option<&str> {
        self.diagnosis.date(&self.entry)
    }

    /// Its date, at midnight if that has no time.
    pub(crate) fn time(&self) -> Option<DateTime> {
        self.date()?.parse().ok()
    }
}
