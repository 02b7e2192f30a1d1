//! What the built-in model tells apart, and simulated examples of each.

use std::sync::Arc;

use itertools::iproduct;

use crate::data::simulator::{self, Defect, Sampling};
use crate::data::{Input, Recording};
use crate::kernels::Random;

/// Sorted by name, each with its defect and its share of the examples in percent.
pub const CLASSES: [(&str, Option<Defect>, f32); 6] = [
    ("corona", Some(Defect::Corona), 10.0),
    ("floating", Some(Defect::Floating), 8.0),
    ("noise", None, 20.0),
    ("particle", Some(Defect::Particle), 12.0),
    ("surface", Some(Defect::Surface), 4.0),
    ("void", Some(Defect::Void), 15.0),
];
/// The share of each pair in each order: with surface discharge, and without.
const PAIR_SHARES: [f32; 2] = [0.6, 2.3];

/// Two classes of defect at once, the one with the larger pulses first. A void beside surface
/// discharge is no pair, since it looks like one of them alone.
pub fn pairs() -> Vec<[usize; 2]> {
    let in_insulation = |defect| matches!(defect, Defect::Surface | Defect::Void);
    let is_pair = |&(first, second): &(usize, usize)| match (CLASSES[first].1, CLASSES[second].1) {
        (Some(a), Some(b)) => a != b && !(in_insulation(a) && in_insulation(b)),
        _ => false,
    };
    iproduct!(0..CLASSES.len(), 0..CLASSES.len()).filter(is_pair).map(Into::into).collect()
}

/// Simulated examples of the network's outputs: each class, and then each of [`pairs`].
pub struct Examples {
    defects: Vec<Vec<Defect>>,
    shares: Vec<(f32, usize)>,
}

impl Examples {
    pub fn new() -> Self {
        let alone = CLASSES.map(|(_, defect, share)| (Vec::from_iter(defect), share));
        let together = pairs().into_iter().map(|pair| {
            let defects: Vec<_> = pair.iter().filter_map(|&class| CLASSES[class].1).collect();
            let share = PAIR_SHARES[usize::from(!defects.contains(&Defect::Surface))];
            (defects, share)
        });
        let (defects, shares): (_, Vec<_>) = alone.into_iter().chain(together).unzip();
        Self { defects, shares: shares.into_iter().zip(0..).collect() }
    }

    pub fn outputs(&self) -> usize {
        self.defects.len()
    }

    /// Any output, as often as training draws it.
    pub fn any_output(&self, random: &mut Random) -> usize {
        random.weighted(&self.shares)
    }

    /// A recording for this output, and the output that it has: a pair may come in either order.
    pub fn recording(&self, output: usize, random: &mut Random) -> (Recording, usize) {
        let (recording, defects) = simulator::sample(&self.defects[output], random);
        let found = self.defects.iter().position(|known| *known == defects);
        (recording, found.expect("a pair is an output in both orders"))
    }

    /// As [`Self::recording`], encoded for any input but a raw one.
    pub fn encoded(&self, output: usize, input: Input, random: &mut Random) -> (Arc<[f32]>, usize) {
        let (recording, output) = self.recording(output, random);
        (input.values(&recording).expect("the input is not raw").into(), output)
    }
}
