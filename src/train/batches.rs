//! Which recordings a round trains on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::augmentation::{Augmenter, Background};
use crate::kernels::{AugmentParams, Random};
use crate::run::Work;

/// A recording, by its place among the samples.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    pub sample: usize,
    pub class: Option<usize>,
}

/// One step's views. In pretraining, neighbours are two views of one recording.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub examples: Vec<Example>,
    pub params: Vec<AugmentParams>,
    /// What each view is laid over, where the recipe is layered.
    pub backgrounds: Vec<(Background, AugmentParams)>,
}

/// What a round chooses its batches from.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// The site's own, and those with pseudo-labels.
    pub examples: Vec<Example>,
    /// The samples among them that have no defect.
    pub quiet: Vec<usize>,
    pub simulated: Arc<[Example]>,
    pub anchors: Arc<[Example]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub work: Work,
    pub batch: usize,
    /// Takes every class equally often, with replacement.
    pub balanced: bool,
    /// Simulated samples that are added to each batch, and anchors.
    pub simulated: usize,
    pub anchors: usize,
    /// Views of each recording.
    pub views: usize,
    /// `None` augments nothing.
    pub augmenter: Option<Augmenter>,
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

    /// A round whose epochs have `count` recordings each.
    pub fn round(self, count: usize, pool: &Pool, random: Random) -> impl Iterator<Item = Batch> {
        let (passes, len) = self.passes(count);
        (0..passes).flat_map(move |pass| {
            let mut random = random.fork(pass as u64);
            let order = self.order(&pool.examples, len, &mut random);
            let batch = |chosen: &[Example]| {
                let mut examples: Vec<_> =
                    chosen.iter().flat_map(|&one| std::iter::repeat_n(one, self.views)).collect();
                for (count, all) in
                    [(self.simulated, &pool.simulated), (self.anchors, &pool.anchors)]
                {
                    examples.extend((0..count).map(|_| all[random.below(all.len())]));
                }
                let view = |_| match self.augmenter {
                    Some(augmenter) => augmenter.view(&pool.quiet, &mut random),
                    None => Augmenter::plain(&mut random),
                };
                let (params, backgrounds) = examples.iter().map(view).unzip();
                Batch { examples, params, backgrounds }
            };
            order.chunks(self.batch).map(batch).collect::<Vec<_>>()
        })
    }

    /// `len` examples, taking turns among the classes if balanced. Within a class, or within all,
    /// none comes again before every other has come.
    fn order(&self, examples: &[Example], len: usize, random: &mut Random) -> Vec<Example> {
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for &example in examples {
            classes.entry(example.class.filter(|_| self.balanced)).or_default().push(example);
        }
        let mut classes: Vec<_> = classes.into_values().collect();
        random.shuffle(&mut classes);
        let count = classes.len();
        let next = |turn: usize| {
            let class = &mut classes[turn % count];
            let at = turn / count % class.len();
            if at == 0 {
                random.shuffle(class);
            }
            class[at]
        };
        (0..len).map(next).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(work: Work, balanced: bool) -> Vec<Vec<usize>> {
        let examples: Vec<_> =
            (0..10).map(|sample| Example { sample, class: Some(sample / 9) }).collect();
        let sampling = Sampling {
            work,
            batch: 4,
            balanced,
            simulated: 0,
            anchors: 0,
            views: 1,
            augmenter: None,
        };
        let samples = |batch: Batch| batch.examples.iter().map(|example| example.sample).collect();
        let pool = Pool { examples, ..Pool::default() };
        sampling.round(10, &pool, Random::new(1)).map(samples).collect()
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
