//! Which sites' labels contradict the others'. No one model fits them all, and the site that is
//! outvoted keeps a high loss.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// A site's rounds over which its loss is averaged, and before which it is not judged.
const ROUNDS: usize = 20;
/// A contradicting site's loss is above this, and above this many times the median site's.
const LEAST_LOSS: f32 = 0.5;
const LEAST_RATIO: f32 = 2.5;

/// What to say of such a site.
pub const CONTRADICTS: &str =
    "the shared model fits its labels far worse than the other sites'; check them";

/// A moving mean of a site's loss in the downstream phase.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RecentLoss {
    rounds: usize,
    mean: f32,
}

impl RecentLoss {
    pub fn with(self, loss: f32) -> Self {
        let rounds = self.rounds + 1;
        Self { rounds, mean: self.mean + (loss - self.mean) / rounds.min(ROUNDS / 2) as f32 }
    }

    /// Among `all` sites, itself included. Of two sites, neither is outvoted.
    pub fn contradicts(self, all: impl Iterator<Item = Self>) -> bool {
        let judged = all.filter(|it| it.rounds >= ROUNDS).map(|it| it.mean);
        let judged = judged.sorted_by(f32::total_cmp).collect_vec();
        let median = judged.get(judged.len() / 2);
        self.rounds >= ROUNDS
            && median.is_some_and(|median| self.mean > LEAST_LOSS.max(LEAST_RATIO * median))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_loss_far_above_the_others_is_a_contradiction() {
        let named = |losses: &[f32], rounds| {
            let recent =
                |&loss: &f32| (0..rounds).fold(RecentLoss::default(), |it, _| it.with(loss));
            let all = losses.iter().map(recent).collect_vec();
            all.iter().positions(|it| it.contradicts(all.iter().copied())).collect_vec()
        };
        assert_eq!(named(&[0.2, 0.7, 0.2, 0.2], 30), [1]);
        for (losses, rounds) in
            [(&[0.2, 0.7, 0.2][..], 5), (&[0.01, 0.3, 0.01], 30), (&[0.1, 2.0], 30)]
        {
            assert!(named(losses, rounds).is_empty());
        }
    }
}
