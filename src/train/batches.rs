//! Which recordings a round trains on, and how each is augmented.

use std::collections::BTreeMap;

use super::settings::Work;
use crate::graph::Draw;
use crate::random::Random;

/// The paper's σ² = 1e-5.
const NOISE: f32 = 0.003_162_277_6;
const CROP_SHARE: f32 = 0.2;
const SCALES: (f32, f32) = (0.8, 1.2);

/// A recording, by its place among the samples.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    pub sample: usize,
    pub class: Option<usize>,
}

/// One step's views. In pretraining, neighbours are two views of one recording.
#[derive(Clone, Debug)]
pub struct Batch {
    pub examples: Vec<Example>,
    pub draws: Vec<Draw>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub work: Work,
    pub batch: usize,
    /// Draws every class equally often, with replacement.
    pub balanced: bool,
    /// Views of each recording.
    pub views: usize,
    /// The share of views that are cropped, and the share that get noise; `None` augments nothing.
    pub distortion: Option<f32>,
    /// The columns over which a phase shift turns.
    pub phases: usize,
}

impl Sampling {
    /// The passes of a round over `count` recordings, and the length of each.
    fn passes(&self, count: usize) -> (usize, usize) {
        match self.work {
            Work::Epochs(epochs) => (epochs, count),
            Work::Steps(steps) => (1, steps * self.batch),
        }
    }

    /// Recordings that a round trains on, with repeats.
    pub fn recordings(&self, count: usize) -> usize {
        let (passes, len) = self.passes(count);
        passes * len
    }

    pub fn round(self, examples: &[Example], random: Random) -> impl Iterator<Item = Batch> {
        let (passes, len) = self.passes(examples.len());
        (0..passes).flat_map(move |pass| {
            let mut random = random.fork(pass as u64);
            let order = self.order(examples, len, &mut random);
            let batch = |chosen: &[Example]| {
                let examples: Vec<_> =
                    chosen.iter().flat_map(|&one| std::iter::repeat_n(one, self.views)).collect();
                Batch { draws: examples.iter().map(|_| self.draw(&mut random)).collect(), examples }
            };
            order.chunks(self.batch).map(batch).collect::<Vec<_>>()
        })
    }

    /// `len` examples, taking turns among the classes if balanced. Within a class, or within all,
    /// none comes again before every other has come.
    fn order(&self, examples: &[Example], len: usize, random: &mut Random) -> Vec<Example> {
        let mut decks = BTreeMap::<_, Vec<_>>::new();
        for &example in examples {
            decks.entry(example.class.filter(|_| self.balanced)).or_default().push(example);
        }
        let mut decks: Vec<_> = decks.into_values().collect();
        random.shuffle(&mut decks);
        let count = decks.len();
        let deal = |turn: usize| {
            let deck = &mut decks[turn % count];
            let card = turn / count % deck.len();
            if card == 0 {
                random.shuffle(deck);
            }
            deck[card]
        };
        (0..len).map(deal).collect()
    }

    fn draw(&self, random: &mut Random) -> Draw {
        let seed = random.bits() as u32;
        let Some(share) = self.distortion else { return Draw { seed, ..Draw::NONE } };
        Draw {
            shift: random.below(self.phases) as u32,
            scale: random.between(SCALES.0, SCALES.1),
            crop_start: random.between(0.0, 1.0 - CROP_SHARE),
            crop_share: if random.unit() < share { CROP_SHARE } else { 0.0 },
            noise: if random.unit() < share { NOISE } else { 0.0 },
            seed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(work: Work, balanced: bool) -> Vec<Vec<usize>> {
        let examples: Vec<_> =
            (0..10).map(|sample| Example { sample, class: Some(sample / 9) }).collect();
        let sampling = Sampling { work, batch: 4, balanced, views: 1, distortion: None, phases: 1 };
        let samples = |batch: Batch| batch.examples.iter().map(|example| example.sample).collect();
        sampling.round(&examples, Random::new(1)).map(samples).collect()
    }

    #[test]
    fn an_epoch_has_each_recording_once_and_a_short_last_batch() {
        let batches = drawn(Work::Epochs(2), false);
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [4, 4, 2, 4, 4, 2]);
        let mut first = batches[..3].concat();
        assert_ne!(first, batches[3..].concat());
        first.sort();
        assert_eq!(first, (0..10).collect::<Vec<_>>());
    }

    #[test]
    fn a_rare_class_fills_its_share_of_a_balanced_round() {
        assert_eq!(
            drawn(Work::Steps(5), true).concat().iter().filter(|&&sample| sample == 9).count(),
            10
        );
    }
}
