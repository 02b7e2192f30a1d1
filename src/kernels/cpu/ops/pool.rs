//! Pooling, and the gradient of a gate.

use itertools::iproduct;

use super::map::block_rows;
use super::step::Step;
use super::sums::sum_in_order;
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::simd::*;
use crate::kernels::graph::{Tensor, View};

/// So many rows repay a block's own sums.
const FEWEST_ROWS: usize = 64;

impl Step<'_> {
    /// The mean over each sample's pixels or, with `gradient`, the gradient of the input's gate.
    pub(super) fn pool(&mut self, input: View, gradient: Option<Tensor>, output: Tensor) {
        let shape = self.shape(input.tensor);
        let (pixels, channels) = (shape.pixels(), shape.channels);
        let rows = block_rows(channels).max(FEWEST_ROWS);
        let parts_each = pixels.div_ceil(rows);
        self.writing(output, |step, output| {
            let load = step.load(View { gate: None, ..input });
            let sum_blocks = |parts: &mut [f32]| {
                let blocks = iproduct!(0..step.samples, (0..pixels).step_by(rows));
                step.each(
                    blocks.zip(parts.chunks_mut(channels)).collect(),
                    |((sample, first), part)| {
                        with_scratch([rows.min(pixels - first) * channels], |[scratch]| {
                            let factors =
                                gradient.map(|it| &step.sample(it, sample)[first * channels..]);
                            let values = load.block(sample * pixels + first, scratch);
                            strips!(channels, sum_rows(values, factors, part));
                        });
                    },
                );
            };
            if parts_each == 1 {
                sum_blocks(output);
            } else {
                with_scratch([output.len() * parts_each], |[parts]| {
                    sum_blocks(parts);
                    let samples =
                        parts.chunks(parts_each * channels).zip(output.chunks_mut(channels));
                    step.each(samples.collect(), |(own, output)| {
                        output.copy_from_slice(&sum_in_order(own.chunks(channels), channels))
                    });
                });
            }
            match gradient.and(input.gate) {
                Some(gate) => {
                    let through = |(sum, logit): (&mut f32, &f32)| {
                        *sum = if logit.abs() < 3.0 { *sum / 6.0 } else { 0.0 }
                    };
                    output.iter_mut().zip(step.values(gate)).for_each(through);
                }
                None => {
                    let share = (pixels as f32).recip();
                    output.iter_mut().for_each(|sum| *sum *= share)
                }
            }
        });
    }
}

#[inline(always)]
fn sum_rows<S: Simd, V: Vector<S>>(
    simd: S,
    c: usize,
    values: &[f32],
    factors: Option<&[f32]>,
    sums: &mut [f32],
) {
    let channels = sums.len();
    let factors = factors.map(|factors| &factors[..values.len()]);
    // Even and odd rows have sums of their own, so that fewer additions wait for each other.
    let [mut sum, mut other] = [V::splat(simd, 0.0); 2];
    for row in 0..values.len() / channels {
        // SAFETY: both have this row, and `strips` keeps within the channels.
        let [value, factor]: [V; 2] =
            unsafe { get_each(simd, [values, factors.unwrap_or(values)], row * channels + c) };
        (sum, other) = (other, sum + if factors.is_some() { value * factor } else { value });
    }
    put(sum + other, sums, c);
}
