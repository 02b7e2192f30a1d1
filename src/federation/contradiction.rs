//! Which sites' labels contradict the others'. No one model fits them all, and the site that is
//! outvoted keeps a high loss. Where the dispute is whether a recording has a defect at all, that
//! site also gives way.

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::data::spread_over;

use crate::error::Result;
use crate::train::{Example, Inference, PendingRows, Samples};

/// A site examines its doubted labels once so much of the phase is over, and it has had so many
/// rounds in which to teach them. Any earlier, the model has not yet learned real, unusual noise.
pub const EXAMINED_FROM: (f64, usize) = (0.5, 10);
/// It does so in this many rounds, since the shared model sways with each update.
const EXAMINATIONS: usize = 8;
/// It is outvoted if that model is sure of less than this share of them. Of real, unusual noise it
/// learns about half by then, and of a small site's wrong labels a sixth.
const LEAST_ACCEPTED: f32 = 0.3;
const SURE: f32 = 0.9;
/// Fewer doubted labels than this share, or than so many recordings, are just hard cases.
const FEWEST_DOUBTED: (f32, usize) = (0.1, 4);
const MOST_EXAMINED: usize = 256;

/// A site's rounds over which its loss is averaged, and before which it is not judged.
const ROUNDS: usize = 20;
/// A contradicting site's loss is above this, and above this many times the median site's.
const LEAST_LOSS: f32 = 0.5;
const LEAST_RATIO: f32 = 2.5;

/// What to say of such a site.
pub const CONTRADICTS: &str =
    "the shared model fits its labels far worse than the other sites'; check them";

/// And of one that gave way.
pub const OUTVOTED: &str = "the other sites and the starting model contradict many of its labels on \
    whether there is a defect, so those were left out, and it has no part in calibration; check them";

/// A site's examples that are labelled harmless where the starting model sees a defect, or the reverse.
#[derive(Default)]
pub struct Doubted {
    examples: Vec<Example>,
    /// For each class.
    harmless: Vec<bool>,
}

impl Doubted {
    /// Of `examples` with so many `views` of a recording, to which the starting model gives `guess`.
    pub fn among(
        examples: &[Example],
        views: usize,
        guess: impl Fn(Example) -> usize,
        harmless: Vec<bool>,
    ) -> Self {
        let all = Self { examples: Vec::new(), harmless };
        let doubted =
            examples.iter().copied().filter(|&one| all.disputes(one, guess(one))).collect_vec();
        let share = doubted.len() as f32 / examples.len() as f32;
        let examples = doubted.into_iter().unique_by(|one| one.sample).collect_vec();
        let are_many = share >= FEWEST_DOUBTED.0 && examples.len() >= FEWEST_DOUBTED.1 * views;
        if are_many { Self { examples, ..all } } else { all }
    }

    fn disputes(&self, one: Example, answer: usize) -> bool {
        one.class.is_some_and(|label| self.harmless[label] != self.harmless[answer])
    }

    pub fn is_empty(&self) -> bool {
        self.examples.is_empty()
    }

    fn examined(&self) -> impl Iterator<Item = &Example> {
        spread_over(&self.examples, MOST_EXAMINED)
    }

    /// Queues the `shared` model's answers, for [`Self::accepted`].
    pub fn ask(&self, shared: &mut Inference, samples: &Samples) -> Result<Vec<PendingRows>> {
        shared.run_later(samples, &self.examined().map(|one| one.sample).collect_vec())
    }

    /// The share for which the shared model is sure that the label is right about a defect. It
    /// learns unusual noise, if no other site calls that a defect.
    pub fn accepted(&self, answers: Vec<PendingRows>) -> Result<f32> {
        let rows: Vec<_> = answers.into_iter().map(PendingRows::wait).flatten_ok().try_collect()?;
        let is_accepted = |&(one, row): &(&Example, &Vec<f32>)| {
            let agreeing = (0..row.len()).filter(|&class| !self.disputes(*one, class));
            agreeing.map(|class| row[class]).sum::<f32>() >= SURE
        };
        Ok(self.examined().zip(&rows).filter(is_accepted).count() as f32 / rows.len() as f32)
    }

    pub fn remove_from(&self, examples: &mut Vec<Example>) {
        let doubted: HashSet<_> = self.examples.iter().map(|one| one.sample).collect();
        examples.retain(|one| !doubted.contains(&one.sample));
    }
}

/// What a site has found out about its doubted labels.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Examinations {
    count: usize,
    /// The mean of the shares that the shared model accepted.
    accepted: f32,
}

impl Examinations {
    #[cfg(feature = "fleet")]
    pub const FAILED: Self = Self { count: EXAMINATIONS, accepted: 0.0 };

    pub fn with(self, accepted: f32) -> Self {
        Self { count: self.count + 1, accepted: self.accepted + accepted / EXAMINATIONS as f32 }
    }

    pub fn are_over(self) -> bool {
        self.count >= EXAMINATIONS
    }

    pub fn have_failed(self) -> bool {
        self.are_over() && self.accepted < LEAST_ACCEPTED
    }
}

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
