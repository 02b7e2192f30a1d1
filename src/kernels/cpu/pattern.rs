//! From pulses to a pattern; `shaders/common/pattern.wgsl` explains its axes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::kernels::graph::{LEVELS, PATTERN_CYCLES};

/// With more pulses in 64 bins, passing over the empty ones costs more than counting them.
const CROWDED: u32 = 24;

/// From pulses to a pattern's values.
pub(super) fn shade(cells: &mut [f32]) {
    let full = (1.0 + PATTERN_CYCLES).ln();
    cells
        .iter_mut()
        .filter(|pulses| **pulses != 0.0)
        .for_each(|pulses| *pulses = (1.0 + *pulses).ln() / full);
}

pub(super) fn row_edge(row: usize, rows: usize) -> f32 {
    (row as f32 / rows as f32).powi(2)
}

pub(super) fn row_of(amplitude: f32, rows: usize) -> usize {
    ((amplitude.max(0.0).sqrt() * rows as f32) as usize).min(rows - 1)
}

/// The whole cells that `low..high` touches, with the length that it has in each.
fn covered(low: f32, high: f32, cells: usize) -> impl Iterator<Item = (usize, f32)> + Clone {
    (low as usize..cells.min(high.ceil() as usize))
        .map(move |at| (at, high.min(at as f32 + 1.0) - low.max(at as f32)))
}

/// How often each level stands in each phase bin. The counts of level 0 mean nothing.
pub fn count_levels(levels: &[u8], phases: usize) -> Vec<f32> {
    // The padding keeps the phases' low levels, which most cells have, in different cache sets.
    let mut by_phase = vec![[0u32; LEVELS + 16]; phases];
    let count_all = |counts: &mut [[u32; LEVELS + 16]], levels: &[u8]| {
        counts.iter_mut().zip(levels).for_each(|(counts, &level)| counts[usize::from(level)] += 1)
    };
    dispatch!(Level::new(), simd => for cycle in levels.chunks(phases) {
        let (blocks, rest) = cycle.as_chunks::<64>();
        let (counts, last) = by_phase.as_chunks_mut::<64>();
        for (counts, block) in counts.iter_mut().zip(blocks) {
            let mut pulses = u8x64::from_slice(simd, block).simd_ne(0).to_bitmask();
            if pulses.count_ones() > CROWDED {
                count_all(counts, block);
                continue;
            }
            // Four at a time, since the loop's end is seldom predicted.
            while pulses != 0 {
                for _ in 0..4 {
                    let bin = pulses.trailing_zeros() as usize % 64;
                    counts[bin][usize::from(block[bin])] += u32::from(pulses != 0);
                    pulses &= pulses.wrapping_sub(1);
                }
            }
        }
        count_all(last, rest);
    });
    let mut by_level = Vec::with_capacity(LEVELS * phases);
    for level in 0..LEVELS {
        by_level.extend(by_phase.iter().map(|counts| counts[level] as f32));
    }
    by_level
}

/// The pattern of the pulses counted by level and phase over so many cycles.
pub fn gather_pattern(counts: &[f32], cycles: usize, width: usize, output: &mut [f32]) {
    let (height, phases) = (output.len() / width, counts.len() / LEVELS);
    for (row, line) in output.chunks_mut(width).enumerate() {
        let [low, high] = [row, row + 1].map(|edge| row_edge(edge, height) * LEVELS as f32);
        let mut by_phase = vec![0.0; phases];
        for (level, share) in covered(low, high, LEVELS).filter(|&(level, _)| level > 0) {
            by_phase
                .iter_mut()
                .zip(&counts[level * phases..])
                .for_each(|(sum, &count)| *sum += count * share);
        }
        for (column, cell) in line.iter_mut().enumerate() {
            let [from, to] = [column, column + 1].map(|edge| (edge * phases) as f32 / width as f32);
            let pulses: f32 =
                covered(from, to, phases).map(|(phase, share)| by_phase[phase] * share).sum();
            *cell = pulses * PATTERN_CYCLES / cycles as f32;
        }
    }
    shade(output);
}
