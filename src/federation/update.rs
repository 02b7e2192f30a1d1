//! What a site's round gives to the server.

use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use super::phase::Phase;
use crate::kernels::Weights;

/// One line of `metrics.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    /// The phase that it belongs to.
    pub phase: Phase,
    /// Its place among the phase's updates, from 1.
    pub round: usize,
    /// Who sent it.
    pub site: String,
    /// On the phase's simulated clock; in a fleet, seconds since the run began.
    pub time: f64,
    /// The mean over the round's steps.
    pub loss: f32,
    /// Updates that the server took while this one trained. Absent where sites train alone.
    pub staleness: Option<usize>,
    /// The weight that the old global model kept.
    pub alpha: Option<f64>,
    /// Whether the site left out labels that the other sites contradict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outvoted: bool,
}

pub fn is_statistic(name: &str) -> bool {
    name.contains(".running_")
}

/// How a round changed one tensor, as a fleet sends it.
pub enum Change {
    F16(Vec<f16>),
    /// Where f16 would overflow, and for running statistics: a variance may fall to a millionth of
    /// itself, which its difference in f16 would not show.
    F32(Vec<f32>),
}

impl Change {
    pub fn new(name: &str, old: &[f32], new: &[f32]) -> Self {
        let change: Vec<_> = new.iter().zip(old).map(|(new, old)| new - old).collect();
        let mut halves = vec![f16::ZERO; change.len()];
        halves.convert_from_f32_slice(&change);
        let exact = is_statistic(name) || halves.iter().any(|half| half.is_infinite());
        if exact { Self::F32(change) } else { Self::F16(halves) }
    }

    pub fn values(self) -> Vec<f32> {
        match self {
            Self::F16(halves) => halves.to_f32_vec(),
            Self::F32(values) => values,
        }
    }
}

/// What a coordinator would receive of `trained`.
pub fn as_sent(mut base: Weights, trained: &Weights) -> Weights {
    for ((name, old), new) in base.0.iter_mut().zip(trained.0.values()) {
        let change = Change::new(name, &old.values, &new.values).values();
        old.values.iter_mut().zip(change).for_each(|(value, change)| *value += change);
    }
    base
}
