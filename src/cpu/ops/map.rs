//! Element-wise maps and pooling.

use super::inputs::uniform_at;
use super::store::sum_in_order;
use super::{BLOCK_FLOATS, Step, Written};
use crate::cpu::floats::with_scratch;
use crate::cpu::simd::*;
use crate::graph::{Dropout, Store, Tensor, View};

fn block_rows(channels: usize) -> usize {
    (BLOCK_FLOATS / 4 / channels).max(16)
}

impl Step<'_> {
    pub(super) fn map(
        &mut self,
        input: Option<View>,
        spread: Option<Tensor>,
        dropout: Option<Dropout>,
        store: Store,
    ) -> Written {
        let shape = self.shape(store.output);
        let (channels, rows) = (shape.channels, block_rows(shape.channels));
        self.storing(store, |step, finish, output| {
            let (load, spread) =
                (input.map(|view| step.load(view)), spread.map(|spread| step.values(spread)));
            step.each(
                output.chunks_mut(rows * channels).enumerate().collect(),
                |(block, results)| {
                    let first = block * rows;
                    match load {
                        Some(load) => load.fill(first, results),
                        None => results.fill(0.0),
                    }
                    if let Some(spread) = spread {
                        widest!(
                            channels,
                            add_spread(spread, first, shape.pixels(), channels, results)
                        );
                    }
                    if let Some(Dropout { rate, seeds }) = dropout {
                        let seeds = step.values(seeds);
                        for (at, value) in (first * channels..).zip(results.iter_mut()) {
                            let draw =
                                uniform_at(seeds[at / shape.words()].to_bits(), at % shape.words());
                            *value = if draw < rate { 0.0 } else { *value / (1.0 - rate) };
                        }
                    }
                    finish.block(first, results)
                },
            )
        })
    }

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
                    widest!(channels, sum_rows(values, factors, part));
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
fn add_spread<S: Simd, V: Vector<S>>(
    simd: S,
    spread: &[f32],
    first: usize,
    pixels: usize,
    channels: usize,
    results: &mut [f32],
) {
    let share = V::splat(simd, (pixels as f32).recip());
    for (row, results) in (first..).zip(results.chunks_exact_mut(channels)) {
        let spread = &spread[row / pixels * channels..][..channels];
        for c in lanes::<S, V>(channels) {
            add_to(simd, get::<S, V>(simd, spread, c) * share, results, c);
        }
    }
}

#[inline(always)]
fn sum_rows<S: Simd, V: Vector<S>>(
    simd: S,
    values: &[f32],
    factors: Option<&[f32]>,
    sums: &mut [f32],
) {
    let channels = sums.len();
    for (row, values) in values.chunks_exact(channels).enumerate() {
        let factors = factors.map(|factors| &factors[row * channels..][..channels]);
        for c in lanes::<S, V>(channels) {
            let mut value: V = get(simd, values, c);
            if let Some(factors) = factors {
                value *= get::<S, V>(simd, factors, c);
            }
            add_to(simd, value, sums, c);
        }
    }
}
