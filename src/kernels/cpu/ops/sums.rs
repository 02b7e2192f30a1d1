//! Sums over the blocks of an op. They are grouped by shape alone and merged in order, so they do
//! not depend on the threads.

use itertools::Itertools;

use super::step::Step;
use super::store::Finish;
use crate::kernels::cpu::simd::*;

/// So many totals stay in the nearest cache.
const SUMMED_TOGETHER: usize = 1 << 10;
/// Neighbouring blocks share their sums, since one thread merges them. A group has rows enough to
/// repay that, there are groups enough for the threads, and few enough blocks in one for f32.
pub const GROUP_ROWS: usize = 64;
const GROUPS: usize = 32;
const MOST_IN_A_GROUP: usize = 16;

/// Some blocks' sums for each channel. Forward they are of distances from the pivot, which is the
/// first row, and of their squares. Backward they are of g and of g * (z - mean).
#[derive(Default)]
pub struct PartialStats {
    pub rows: usize,
    /// The sums, the products and the pivot.
    values: Vec<f32>,
}

impl PartialStats {
    /// Without a pivot. The products follow the sums in `values`.
    pub fn backward(rows: usize, mut values: Vec<f32>) -> Self {
        values.resize(values.len() / 2 * 3, 0.0);
        Self { rows, values }
    }

    /// Comes before a block's sums are [added](Self::add).
    pub fn count(&mut self, block: &[f32], channels: usize) {
        if self.rows == 0 {
            self.values = vec![0.0; 3 * channels];
            self.values[2 * channels..].copy_from_slice(&block[..channels]);
        }
        self.rows += block.len() / channels;
    }

    #[inline(always)]
    pub fn add<S: Simd, V: Vector<S>>(&mut self, simd: S, c: usize, [sum, product]: [V; 2]) {
        let channels = self.channels();
        add_to(simd, sum, &mut self.values, c);
        add_to(simd, product, &mut self.values, channels + c);
    }

    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.values.len() / 3
    }

    pub fn sums(&self) -> &[f32] {
        &self.values[..self.channels()]
    }

    pub fn products(&self) -> &[f32] {
        &self.values[self.channels()..2 * self.channels()]
    }

    #[inline(always)]
    pub fn pivot(&self) -> &[f32] {
        &self.values[2 * self.channels()..]
    }
}

impl Step<'_> {
    /// As [`Self::each`], for `blocks` that make so many `rows` in all and go through `finish`.
    pub(super) fn each_finished<B: Send>(
        &self,
        (blocks, rows): (Vec<B>, usize),
        finish: &Finish,
        work: impl Fn(B, &mut PartialStats) + Sync,
    ) -> Vec<PartialStats> {
        if !finish.has_sums() {
            self.each(blocks, |block| work(block, &mut PartialStats::default()));
            return Vec::new();
        }
        let together = (GROUP_ROWS * blocks.len() / rows).max(blocks.len() / GROUPS);
        let groups = blocks.into_iter().chunks(together.clamp(1, MOST_IN_A_GROUP));
        self.each(groups.into_iter().map(Vec::from_iter).collect(), |group| {
            let mut stats = PartialStats::default();
            group.into_iter().for_each(|block| work(block, &mut stats));
            stats
        })
    }

    /// As [`sum_in_order`], with the threads sharing long `parts`.
    pub(super) fn sum_blocks(&self, parts: &[Vec<f32>]) -> Vec<f32> {
        let len = parts[0].len();
        let sum = |first: usize| {
            sum_in_order(parts.iter().map(|part| &part[first..]), SUMMED_TOGETHER.min(len - first))
        };
        self.each((0..len).step_by(SUMMED_TOGETHER).collect(), sum).concat()
    }
}

/// Adds blocks' partial sums of `len` floats, in f64 as there may be thousands.
pub fn sum_in_order<'a>(parts: impl Iterator<Item = &'a [f32]>, len: usize) -> Vec<f32> {
    let mut totals = vec![0.0; len];
    dispatch!(_: S => for part in parts {
        totals.iter_mut().zip(part).for_each(|(total, &value)| *total += f64::from(value));
    });
    totals.into_iter().map(|total| total as f32).collect()
}
