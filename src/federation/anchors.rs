//! Anchors keep what a site teaches against the starting model close to the site's recordings.
//!
//! A source may look like one defect and be labelled another. Heads that learn this would rename
//! every other source that looks so. Anchors are features around such a recording, where other
//! sources might lie, and they keep the class that the starting model gives them.

use std::sync::Arc;

use itertools::Itertools;

use crate::kernels::Random;
use crate::train::{Example, sizes};
use crate::vectors::{add, dot, minus, unit};

/// So many of a site's views get anchors, and each so many of either kind.
const MOST_VIEWS: usize = 128;
const OF_A_KIND: usize = 8;
/// One in so many simulated samples, the nearest, says which way a view's anchors lie.
const NEAREST: usize = 4;
/// One kind lies so far along the way to a simulated sample.
const TOWARDS: [f32; 2] = [0.4, 1.0];
/// The other differs from the view as two simulated samples do, by this share of the view's
/// distance from the centre.
const ASIDE: [f32; 2] = [0.3, 0.9];
/// An anchor with a larger cosine to some view would stand against the source's other recordings.
const CLOSEST: f32 = 0.95;
/// Anchors in a batch for each recording there that has some, and their largest share of a batch.
const A_RECORDING: f32 = 2.0;
const LARGEST_SHARE: f32 = 0.25;

#[derive(Default)]
pub struct Anchors {
    pub examples: Arc<[Example]>,
    /// So many are added to a batch, as a share of it.
    pub share: f32,
}

impl Anchors {
    /// `examples` surround the `overruling` ones among `all` of a site's.
    pub fn new(
        examples: Vec<Example>,
        overruling: &[Example],
        all: &[Example],
        classes: usize,
    ) -> Self {
        let sizes = sizes(all, classes);
        let present = sizes.iter().filter(|&&size| size > 0).count();
        // Of a batch that takes each class equally often.
        let shares =
            overruling.iter().filter_map(|one| Some(1.0 / (sizes[one.class?] * present) as f32));
        let share = if examples.is_empty() { 0.0 } else { A_RECORDING * shares.sum::<f32>() };
        Self { examples: examples.into(), share: share.min(LARGEST_SHARE) }
    }
}

/// The features of anchors around `views`. `centre` is the mean of the `simulated` samples.
pub fn surround(
    mut views: Vec<&[f32]>,
    (simulated, centre): (&[Arc<[f32]>], &[f32]),
    random: &mut Random,
) -> Vec<Arc<[f32]>> {
    random.shuffle(&mut views);
    views.truncate(MOST_VIEWS);
    let own = views.iter().map(|view| unit(minus(view, centre))).collect_vec();
    let (directions, mut anchors) =
        (simulated.iter().map(|row| unit(minus(row, centre))).collect_vec(), Vec::new());
    for view in views {
        let offset = minus(view, centre);
        let likeness = simulated.iter().zip(directions.iter().map(|it| dot(it, &offset)));
        let count = simulated.len().div_ceil(NEAREST);
        let near = likeness.k_largest_by(count, |a, b| a.1.total_cmp(&b.1)).collect_vec();
        for _ in 0..OF_A_KIND {
            let [to, one, other] = [(); 3].map(|()| near[random.below(count)].0);
            let aside = random.between(ASIDE[0], ASIDE[1]) * dot(&offset, &offset).sqrt();
            let towards = random.between(TOWARDS[0], TOWARDS[1]);
            for (far, step) in [(towards, minus(to, view)), (aside, unit(minus(one, other)))] {
                let mut anchor = view.to_vec();
                add(&mut anchor, far, &step);
                let direction = unit(minus(&anchor, centre));
                if own.iter().all(|view| dot(view, &direction) < CLOSEST) {
                    anchors.push(anchor.into());
                }
            }
        }
    }
    anchors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anchors_keep_their_distance_and_follow_only_the_nearest_simulated_samples() {
        let near = [[10.0, 5.0, 0.0], [10.0, -5.0, 0.0]];
        let simulated = near.into_iter().chain([[-9.0, 0.0, 7.0]; 6]).map(Arc::from).collect_vec();
        let view = [10.0, 0.0, 0.0];
        let anchors = surround(vec![&view], (&simulated, &[0.0; 3]), &mut Random::new(1));
        assert!((2..2 * OF_A_KIND).contains(&anchors.len()));
        for anchor in anchors {
            assert!(
                matches!(anchor[..], [10.0, y, 0.0] if (3.28..=9.0).contains(&y.abs())),
                "{anchor:?}"
            );
        }
    }

    #[test]
    fn a_batch_gets_anchors_for_its_share_of_overruling_recordings() {
        let all = (0..11).map(|sample| Example { sample, class: Some(sample / 10) }).collect_vec();
        let share = |overruling| Anchors::new(all.clone(), overruling, &all, 3).share;
        assert_eq!([share(&[]), share(&all[..1]), share(&all[10..])], [0.0, 0.1, LARGEST_SHARE]);
    }
}
