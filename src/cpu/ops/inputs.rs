//! Augmentation and the pattern; `shaders/augment.wgsl` and `common/pattern.wgsl` explain them.

use std::f32::consts::TAU;

use super::Step;
use crate::graph::{Draw, LEVELS, PATTERN_CYCLES, Shape, Tensor};

fn scramble(word: u32) -> u32 {
    let state = word.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let mixed = ((state >> ((state >> 28) + 4)) ^ state).wrapping_mul(277_803_737);
    (mixed >> 22) ^ mixed
}

pub fn uniform_at(seed: u32, index: usize) -> f32 {
    (scramble(seed ^ scramble(index as u32)) >> 8) as f32 / (1 << 24) as f32
}

fn normal_at(seed: u32, index: usize) -> f32 {
    (-2.0 * (1.0 - uniform_at(seed, 2 * index)).ln()).sqrt()
        * (TAU * (uniform_at(seed, 2 * index + 1) - 0.5)).cos()
}

/// From pulses to a pattern's values.
fn shade(cells: &mut [f32]) {
    let full = (1.0 + PATTERN_CYCLES).ln();
    cells
        .iter_mut()
        .filter(|pulses| **pulses != 0.0)
        .for_each(|pulses| *pulses = (1.0 + *pulses).ln() / full);
}

fn row_edge(row: usize, rows: usize) -> f32 {
    (row as f32 / rows as f32).powi(2)
}

fn row_of(amplitude: f32, rows: usize) -> usize {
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
    for cycle in levels.chunks(phases) {
        by_phase.iter_mut().zip(cycle).for_each(|(counts, &level)| counts[usize::from(level)] += 1);
    }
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

impl Step<'_> {
    fn draw(&self, draws: Tensor, sample: usize) -> Draw {
        bytemuck::cast_slice(self.sample(draws, sample))[0]
    }

    pub(super) fn augment_sequence(&mut self, levels: Tensor, draws: Tensor, output: Tensor) {
        let Shape { height, width, .. } = self.shape(output);
        self.per_sample(output, |step, n, output| {
            let (draw, levels) =
                (step.draw(draws, n), bytemuck::cast_slice::<_, u8>(step.sample(levels, n)));
            let [start, len] = [draw.crop_start, draw.crop_share]
                .map(|share| (share * height as f32 + 0.5) as usize);
            for (row, (line, levels)) in
                output.chunks_mut(width).zip(levels.chunks(width)).enumerate()
            {
                if (start..start + len).contains(&row) {
                    line.fill(0.0);
                    continue;
                }
                line.iter_mut()
                    .zip(levels)
                    .for_each(|(value, &level)| *value = f32::from(level) / 255.0);
                line.rotate_right(draw.shift as usize);
                if draw.noise > 0.0 {
                    for (cell, value) in (row * width..).zip(line.iter_mut()) {
                        *value += draw.noise
                            * (1.0 + *value * *value).sqrt()
                            * normal_at(draw.seed, cell);
                    }
                }
                line.iter_mut().for_each(|value| *value = (*value * draw.scale).min(1.0));
            }
        });
    }

    pub(super) fn augment_pattern(
        &mut self,
        pattern: Tensor,
        draws: Tensor,
        background: Option<Tensor>,
        output: Tensor,
    ) {
        let Shape { height, width, .. } = self.shape(output);
        let full = (1.0 + PATTERN_CYCLES).ln();
        let pulses_of = |shaded: f32| if shaded == 0.0 { 0.0 } else { (shaded * full).exp() - 1.0 };
        self.per_sample(output, |step, n, output| {
            let draw = step.draw(draws, n);
            output.fill(0.0);
            for (row, line) in step.sample(pattern, n).chunks(width).enumerate() {
                let (low, high) = (row_edge(row, height), row_edge(row + 1, height));
                let (first, last) = (
                    row_of((low - draw.noise) * draw.scale, height),
                    row_of((high + draw.noise) * draw.scale, height),
                );
                // For each edge of the rows that these pulses reach, the shares of the raised and
                // of the lowered ones that stay below it.
                let below = |edge: usize| {
                    let amplitude = row_edge(edge, height) / draw.scale;
                    let amplitude = if edge == height { amplitude.max(1.0) } else { amplitude };
                    [-draw.noise, draw.noise]
                        .map(|by| ((amplitude + by - low) / (high - low)).clamp(0.0, 1.0))
                };
                let edges: Vec<_> = (first..=last + 1).map(below).collect();
                for (column, &shaded) in
                    line.iter().enumerate().filter(|(_, shaded)| **shaded != 0.0)
                {
                    let [thinning, halving, offset] = [0, 1, 2].map(|k| {
                        0.01 + 0.98 * uniform_at(draw.seed, 3 * (row * width + column) + k)
                    });
                    let found = pulses_of(shaded);
                    let whole = ((found + 0.45) as i32).max(1) as f32;
                    let kept = (whole * (1.0 - draw.crop_share) + thinning) as i32;
                    let raised = (0.5 * kept as f32 + halving) as i32;
                    let under = |[up, down]: [f32; 2]| {
                        (raised as f32 * up + offset) as i32
                            + ((kept - raised) as f32 * down + (1.0 - offset)) as i32
                    };
                    let column = if draw.mirror == 1 { width - 1 - column } else { column };
                    let column = (column + draw.shift as usize) % width;
                    for (to, pair) in (first..).zip(edges.windows(2)) {
                        output[to * width + column] +=
                            found * (under(pair[1]) - under(pair[0])) as f32 / whole;
                    }
                }
            }
            let (cut, kept) = output.split_at_mut(height.min(draw.lowest_row as usize) * width);
            cut.fill(0.0);
            kept.iter_mut().for_each(|pulses| *pulses *= draw.weight);
            let under = background.iter().flat_map(|&background| step.sample(background, n));
            output.iter_mut().zip(under).for_each(|(pulses, &more)| *pulses += pulses_of(more));
            shade(output);
        });
    }
}
