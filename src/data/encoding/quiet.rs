//! What the harmless recordings of a model's training were like. It passes only such ones.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::profile::Profile;

/// Fewer recordings would each show in the figures.
const FEWEST: usize = 8;
/// One in so many recordings may lie beyond each figure, so that a wrong label sets none.
const ONE_IN: usize = 50;

/// The limits within which nearly all harmless recordings of a training lay.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quiet {
    /// The least.
    pub(crate) cycles: u16,
    /// The least, as is the next; neither is above the usual one.
    pub(crate) pulses: u16,
    pub(crate) levels: u16,
    /// The least and the most.
    pub(crate) top: [u16; 2],
    /// The most, rounded.
    pub(crate) bunching: u16,
}

impl Quiet {
    /// For a model that has stored none: a monitor whose noise takes a tenth to a third of its range.
    pub(crate) const USUAL: Self =
        Self { cycles: 1000, pulses: 40, levels: 3, top: [23, 85], bunching: 0 };

    pub(crate) fn of(harmless: &[&Profile]) -> Option<Self> {
        let ends = |figure: fn(&Profile) -> Option<usize>| {
            let sorted = harmless.iter().filter_map(|one| figure(one)).sorted().collect_vec();
            let (last, beyond) = (sorted.len().checked_sub(1)?, sorted.len() / ONE_IN);
            (sorted.len() >= FEWEST).then(|| {
                [beyond, last - beyond].map(|at| sorted[at].try_into().unwrap_or(u16::MAX))
            })
        };
        Some(Self {
            cycles: ends(|one| one.cycles).map_or(Self::USUAL.cycles, |[least, _]| least),
            pulses: ends(|one| Some(one.pulses as usize))?[0].min(Self::USUAL.pulses),
            levels: ends(|one| Some(one.levels))?[0].min(Self::USUAL.levels),
            top: ends(|one| Some(one.top))?,
            bunching: ends(|one| Some(one.bunching.round() as usize))?[1],
        })
    }

    /// Widened to the steps 16, 24, 32, 48 and so on, since a limit may be one recording's figure.
    #[cfg(feature = "fleet")]
    pub(crate) fn rounded(self) -> Self {
        let step = |figure: u16| 1u16 << figure.max(2).ilog2().saturating_sub(1);
        let down = |figure: u16| figure - figure % step(figure);
        let up = |figure: u16| figure.checked_next_multiple_of(step(figure)).unwrap_or(u16::MAX);
        Self {
            cycles: down(self.cycles),
            pulses: down(self.pulses),
            levels: self.levels,
            top: [down(self.top[0]), up(self.top[1])],
            bunching: up(self.bunching),
        }
    }

    /// Of two sites together.
    #[cfg(feature = "fleet")]
    pub(crate) fn merge(self, other: Self) -> Self {
        Self {
            cycles: self.cycles.min(other.cycles),
            pulses: self.pulses.min(other.pulses),
            levels: self.levels.min(other.levels),
            top: [self.top[0].min(other.top[0]), self.top[1].max(other.top[1])],
            bunching: self.bunching.max(other.bunching),
        }
    }
}
