//! Augmentation and the pattern.

use std::f64::consts::TAU;

use ssafl::kernels::*;

use super::Oracle;

pub fn uniform(seed: u32, index: usize) -> f64 {
    let pcg = |word: u32| {
        let state = word.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let word = ((state >> ((state >> 28) + 4)) ^ state).wrapping_mul(277_803_737);
        (word >> 22) ^ word
    };
    f64::from(pcg(seed ^ pcg(index as u32)) >> 8) / f64::from(1 << 24)
}

fn shade(pulses: f64) -> f64 {
    pulses.ln_1p() / 3601f64.ln()
}

/// The share of `of` that lies in `within`.
fn share(of: [f64; 2], within: [f64; 2]) -> f64 {
    (of[1].min(within[1]) - of[0].max(within[0])).max(0.0) / (of[1] - of[0])
}

fn bin(index: usize, count: usize) -> [f64; 2] {
    [index, index + 1].map(|edge| edge as f64 / count as f64)
}

fn amplitudes(row: usize, rows: usize) -> [f64; 2] {
    bin(row, rows).map(|edge| edge * edge)
}

impl Oracle<'_> {
    fn bytes(&self, tensor: Tensor, sample: usize) -> &[u8] {
        let words = self.shape(tensor).words();
        bytemuck::cast_slice(&self.case.inputs[&tensor][sample * words..][..words])
    }

    fn draw(&self, draws: Tensor, sample: usize) -> AugmentParams {
        bytemuck::pod_read_unaligned(self.bytes(draws, sample))
    }

    /// Sets each cell from its sample, row and column.
    fn cells(&mut self, output: Tensor, cell: impl Fn(&Self, usize, usize, usize) -> f64) {
        let shape = self.shape(output);
        self.rows(output, |o, n| {
            (0..shape.pixels()).map(|at| cell(o, n, at / shape.width, at % shape.width)).collect()
        });
    }

    pub(super) fn input_stage(&mut self, op: &Op) {
        match *op {
            Op::AugmentSequence { levels, draws, output } => {
                self.cells(output, |o, n, row, column| {
                    let (Shape { height, width, .. }, draw) = (o.shape(output), o.draw(draws, n));
                    let x = f64::from(
                        o.bytes(levels, n)
                            [row * width + (column + width - draw.shift as usize) % width],
                    ) / 255.0;
                    let [radius, angle] =
                        [0, 1].map(|half| uniform(draw.seed, 2 * (row * width + column) + half));
                    let normal = (-2.0 * (1.0 - radius).ln()).sqrt() * (TAU * (angle - 0.5)).cos();
                    let noisy = x + f64::from(draw.noise) * x.hypot(1.0) * normal;
                    let [start, len] = [draw.crop_start, draw.crop_share]
                        .map(|share| (share * height as f32).round() as usize);
                    if (start..start + len).contains(&row) {
                        0.0
                    } else {
                        (noisy * f64::from(draw.scale)).min(1.0)
                    }
                })
            }
            Op::AugmentPattern { pattern, draws, background, output } => {
                self.cells(output, |o, n, row, column| {
                    let (Shape { height, width, .. }, draw) = (o.shape(output), o.draw(draws, n));
                    let mut span = amplitudes(row, height).map(|edge| edge / f64::from(draw.scale));
                    if row == height - 1 {
                        span[1] = span[1].max(1.0);
                    }
                    let unshifted = (column + width - draw.shift as usize) % width;
                    let origin = [unshifted, width - 1 - unshifted][draw.mirror as usize];
                    let from = |source: usize| {
                        let cell = source * width + origin;
                        let [thinning, halving, offset] =
                            [0, 1, 2].map(|k| 0.01 + 0.98 * uniform(draw.seed, 3 * cell + k));
                        let found = 3601f64.powf(o.row(pattern, n)[cell]) - 1.0;
                        let whole = (found + 0.45).floor().max(1.0);
                        let kept = (whole * (1.0 - f64::from(draw.crop_share)) + thinning).floor();
                        let raised = (kept / 2.0 + halving).floor();
                        let [low, high] = amplitudes(source, height);
                        let landing = |count: f64, offset: f64, moved: f32| {
                            let amplitude = |k: u32| {
                                low + (high - low) * (f64::from(k + 1) - offset) / count
                                    + f64::from(moved)
                            };
                            (0..count as u32)
                                .filter(|&k| (span[0]..span[1]).contains(&amplitude(k)))
                                .count() as f64
                        };
                        found / whole
                            * (landing(raised, offset, draw.noise)
                                + landing(kept - raised, 1.0 - offset, -draw.noise))
                    };
                    let own = (0..height).filter(|_| row >= draw.lowest_row as usize).map(from);
                    let under = |tensor| 3601f64.powf(o.row(tensor, n)[row * width + column]) - 1.0;
                    shade(f64::from(draw.weight) * own.sum::<f64>() + background.map_or(0.0, under))
                })
            }
            _ => {}
        }
    }
}

#[test]
fn a_pattern_holds_each_pulses_share_of_each_cell() {
    let (height, width) = (32, 8);
    for (cycles, phases) in [(370, 15), (90, 7)] {
        let level = |at| (400.0 * uniform(7, at) - 144.0) as u8;
        let levels: Vec<_> = (0..cycles * phases).map(level).collect();
        let cell = |(row, column)| {
            let inside = |(at, &level): (usize, &u8)| {
                share(bin(level.into(), 256), amplitudes(row, height))
                    * share(bin(at % phases, phases), bin(column, width))
            };
            let pulses = levels.iter().enumerate().filter(|(_, level)| **level > 0);
            shade(pulses.map(inside).sum::<f64>() * 3600.0 / cycles as f64)
        };
        let expected: Vec<_> = itertools::iproduct!(0..height, 0..width).map(cell).collect();
        let mut found = vec![f32::NAN; height * width];
        gather_pattern(&count_levels(&levels, phases), cycles, width, &mut found);
        assert!(crate::relative_error(&found, &expected) <= 1e-4);
    }
}
