//! A recording's pulses by level and phase, and where its noise floor ends.

use std::borrow::Cow;

use itertools::Itertools;

use crate::data::{Pattern, Recording};
use crate::kernels::LEVELS;
use crate::vectors::dot;

/// The noise floor is read in the quietest quarter of so many parts of the cycle.
const SECTORS: usize = 16;
/// The most levels by which those of a coarse converter lie apart.
const WIDEST_STEP: usize = 8;

/// Pulses by level and phase bin. In a picture, each inked pixel is one.
#[derive(Clone)]
pub struct Counts<'a> {
    pub(super) cells: Cow<'a, [f32]>,
    pub(super) phases: usize,
}

impl<'a> Counts<'a> {
    pub fn new(recording: &Recording, by_level: Option<&'a Pattern>) -> Self {
        let Recording::Picture(picture) = recording else {
            let pattern = by_level.expect("only a picture has no counts");
            return Self { cells: (&pattern.counts).into(), phases: pattern.phases };
        };
        let (width, height) = (picture.width(), picture.height());
        let phases = width.min(128);
        let bins = (0..width).map(|column| column * phases / width).collect_vec();
        let mut cells = vec![0.0; LEVELS * phases];
        for (row, line) in picture.ink().chunks(width).enumerate() {
            let level = ((2 * row + 1) * LEVELS / (2 * height)).max(1);
            let sums = &mut cells[level * phases..];
            line.iter().zip(&bins).for_each(|(&ink, &bin)| sums[bin] += f32::from(ink > 0));
        }
        Self { cells: cells.into(), phases }
    }

    pub(super) fn rows(&self) -> std::slice::Chunks<'_, f32> {
        self.cells.chunks(self.phases)
    }

    /// The pulses of each level.
    pub fn totals(&self) -> Vec<f32> {
        self.by_level(&vec![1.0; self.phases])
    }

    /// For each level, the sum over the phase bins of their `weights` times their pulses.
    pub(super) fn by_level(&self, weights: &[f32]) -> Vec<f32> {
        let is_empty = |row: &[f32]| row.iter().fold(0, |bits, count| bits | count.to_bits()) == 0;
        self.rows().map(|row| if is_empty(row) { 0.0 } else { dot(row, weights) }).collect()
    }

    /// For each phase bin, the sum over its levels of `weight` times their pulses.
    pub(super) fn by_phase(&self, weight: impl Fn(usize) -> f32) -> Vec<f32> {
        let mut sums = vec![0.0; self.phases];
        for (row, weight) in self.rows().zip((0..).map(weight)) {
            if weight == 0.0 {
                continue;
            }
            sums.iter_mut().zip(row).for_each(|(sum, count)| *sum += weight * count);
        }
        sums
    }

    /// The level at which the commonest pulses of the quietest phases have died away.
    pub(super) fn floor(&self) -> Option<usize> {
        let loudness = self.by_phase(|level| level as f32);
        let sectors = (0..self.phases).collect_vec();
        let sectors = sectors.chunks(self.phases.div_ceil(SECTORS)).collect_vec();
        let mean =
            |bins: &[usize]| bins.iter().map(|&at| loudness[at]).sum::<f32>() / bins.len() as f32;
        let quiet = sectors.iter().sorted_by(|a, b| mean(a).total_cmp(&mean(b)));
        let mut is_quiet = vec![0.0; self.phases];
        for &bin in quiet.take(sectors.len().div_ceil(4)).flat_map(|bins| *bins) {
            is_quiet[bin] = 1.0;
        }
        let counts = self.by_level(&is_quiet).into_iter();
        let counts = counts.enumerate().filter(|&(_, count)| count > 0.0).collect_vec();
        let commonest = counts.iter().position_max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (mode, most) = counts[commonest];
        let (mut edge, mut least, mut limit) = (mode, most, LEVELS);
        for &(level, count) in &counts[commonest + 1..] {
            let rises_again = least < 0.1 * most && count > least + 3.0 * least.sqrt();
            if level > limit.min(edge + WIDEST_STEP) || least < 1e-3 * most || rises_again {
                break;
            }
            if count < 0.1 * most {
                // Noise falls at least exponentially. What goes on beyond that is a source's.
                limit = limit.min(mode + 3 * (level - mode));
            }
            (edge, least) = (level, least.min(count));
        }
        Some(edge)
    }

    /// Where a source stands apart from the noise: the level, up to twice `floor`, at which the
    /// pulses are fewest before its own begin. Hum and the floor's last pulses lie below that.
    pub(super) fn valley(&self, floor: usize) -> usize {
        let totals = self.totals();
        let above = |level: usize, width: usize| {
            totals[level + 1..].iter().take(width).sum::<f32>() / width as f32
        };
        let next = |level: usize| 3.0 * above(level, 3);
        let mut lowest = floor;
        for level in floor..(2 * floor + 1).min(LEVELS - 4) {
            if next(level) > next(lowest) + 3.0 * (next(lowest) + 1.0).sqrt() {
                break;
            }
            if next(level) < next(lowest) {
                lowest = level;
            }
        }
        let as_low = next(lowest) + 2.0 * next(lowest).sqrt();
        let start = (floor..lowest).find(|&level| next(level) <= as_low).unwrap_or(lowest);
        let rises = |level: usize| above(level, (level / 8).max(3)) > 1.5 * above(start, 3) + 1.0;
        if (start..LEVELS).any(rises) { start } else { floor }
    }
}
