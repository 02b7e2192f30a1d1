//! Pooling, and the gradient of a gate.

use super::map::block_rows;
use super::step::Step;
use super::store::sum_in_order;
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::simd::*;
use crate::kernels::graph::{Tensor, View};

impl Step<'_> {
    /// The mean over each sample's pixels or, with `gradient`, the gradient of the input's gate.
    pub(super) fn pool(&mut self, input: View, gradient: Option<Tensor>, output: Tensor) {
        let shape = self.shape(input.tensor);
        let (pixels, channels, rows) = (shape.pixels(), shape.channels, block_rows(shape.channels));
        self.per_sample(output, |step, sample, output| {
            let load = step.load(View { gate: None, ..input });
            let mut parts = vec![0.0; pixels.div_ceil(rows) * channels];
            for (first, part) in (0..pixels).step_by(rows).zip(parts.chunks_mut(channels)) {
                with_scratch([rows.min(pixels - first) * channels], |[scratch]| {
                    let factors =
                        gradient.map(|gradient| &step.sample(gradient, sample)[first * channels..]);
                    let values = load.block(sample * pixels + first, scratch);
                    strips!(channels, sum_rows(values, factors, part));
                });
            }
            output.copy_from_slice(&sum_in_order(parts.chunks(channels), channels));
            match gradient.and(input.gate) {
                Some(gate) => {
                    let through = |(sum, logit): (&mut f32, &f32)| {
                        *sum = if logit.abs() < 3.0 { *sum / 6.0 } else { 0.0 }
                    };
                    output.iter_mut().zip(step.sample(gate, sample)).for_each(through);
                }
                None => output.iter_mut().for_each(|sum| *sum /= pixels as f32),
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
    let (channels, mut sum) = (sums.len(), V::splat(simd, 0.0));
    for (row, values) in values.chunks_exact(channels).enumerate() {
        let value: V = get(simd, values, c);
        sum = sum
            + match factors {
                Some(factors) => value * get::<S, V>(simd, factors, row * channels + c),
                None => value,
            };
    }
    put(sum, sums, c);
}
