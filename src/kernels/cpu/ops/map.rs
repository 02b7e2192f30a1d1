//! Element-wise maps.

use super::random::uniform_at;
use super::step::{BLOCK_FLOATS, Step, Written};
use crate::kernels::cpu::simd::*;
use crate::kernels::graph::{Dropout, Store, Tensor, View};

pub(super) fn block_rows(channels: usize) -> usize {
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
            let blocks = output.chunks_mut(rows * channels).enumerate().collect();
            step.each_finished(
                (blocks, step.samples * shape.pixels()),
                finish,
                |(block, results), stats| {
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
                        for (row, values) in (first..).zip(results.chunks_exact_mut(channels)) {
                            let seed = seeds[row / shape.pixels()].to_bits();
                            drop_out(values, rate, seed, row % shape.pixels() * channels);
                        }
                    }
                    finish.block(first, results, stats);
                },
            )
        })
    }
}

/// `first` is the place of `values` in their sample.
fn drop_out(values: &mut [f32], rate: f32, seed: u32, first: usize) {
    dispatch!(_: S => for (at, value) in values.iter_mut().enumerate() {
        *value = if uniform_at(seed, first + at) < rate { 0.0 } else { *value / (1.0 - rate) };
    });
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
