//! The store options.

use std::borrow::Cow;

use super::step::{Step, Written};
use super::sums::PartialStats;
use crate::kernels::cpu::cursor::Cursor;
use crate::kernels::cpu::epilogue::{Epilogue, store_tile};
use crate::kernels::cpu::prefetch::{self, LARGE_TENSOR};
use crate::kernels::cpu::simd::*;
use crate::kernels::cpu::workspace::Normalised;
use crate::kernels::graph::{Activation, Affine, NORM_EPSILON, Store, View};

/// What remains to do to a block of results.
pub struct Finish<'a> {
    channels: usize,
    /// The scale, then the shift.
    affine: Option<Cow<'a, [f32]>>,
    activation: Activation,
    add: Option<&'a [f32]>,
    through: Option<(&'a [f32], Activation, Option<&'a Normalised>)>,
    statistics: bool,
    prefetches: bool,
}

impl Finish<'_> {
    pub fn epilogue(&self) -> Option<Epilogue<'_>> {
        self.affine.as_deref().map(|affine| Epilogue { affine, activation: self.activation })
    }

    pub fn has_sums(&self) -> bool {
        self.statistics || matches!(self.through, Some((_, _, Some(_))))
    }

    /// Turns the results in `output`, the rows from `first` on, into what is stored.
    pub fn block(&self, first: usize, output: &mut [f32], stats: &mut PartialStats) {
        if let Some(epilogue) = self.epilogue() {
            widest!(self.channels, apply(epilogue, output));
        }
        self.after_epilogue(first, output, stats);
    }

    /// The same for an op that is one block.
    pub fn whole(&self, output: &mut [f32]) -> PartialStats {
        let mut stats = PartialStats::default();
        self.block(0, output, &mut stats);
        stats
    }

    /// As [`Self::block`], for a kernel that has applied the epilogue itself.
    pub fn after_epilogue(&self, first: usize, output: &mut [f32], stats: &mut PartialStats) {
        let (channels, start) = (self.channels, first * self.channels);
        if self.has_sums() {
            stats.count(output, channels);
        }
        if self.prefetches {
            // The next block is written while this is fetched.
            prefetch::queue(output, 2);
            for values in [self.add, self.through.map(|it| it.0)].into_iter().flatten() {
                prefetch::queue(&values[start..][..output.len()], 1);
            }
        }
        if let Some(addend) = self.add {
            widest!(channels, add_all(&addend[start..], output));
        }
        match self.through {
            Some((source, activation, Some(norm))) => {
                strips!(channels, through_norm(&source[start..], activation, norm, output, stats));
            }
            Some((source, activation, None)) => {
                widest!(channels, through(&source[start..], activation, output))
            }
            None => {}
        }
        if self.statistics {
            strips!(channels, deviations(output, stats));
        }
    }
}

#[inline(always)]
fn apply<S: Simd, V: Vector<S>>(simd: S, epilogue: Epilogue, output: &mut [f32]) {
    for row in output.chunks_exact_mut(epilogue.channels()) {
        for c in lanes::<S, V>(row.len()) {
            let (sums, place) = ([[get::<S, V>(simd, row, c)]], Cursor::writing(row, 0).plus(c));
            // SAFETY: the row has as many channels as the epilogue, and this vector.
            unsafe { store_tile(simd, Some(epilogue), (c, [0]), (sums, 1), place) };
        }
    }
}

#[inline(always)]
fn add_all<S: Simd, V: Vector<S>>(simd: S, addend: &[f32], output: &mut [f32]) {
    for (addend, output) in addend.chunks_exact(V::LEN).zip(output.chunks_exact_mut(V::LEN)) {
        add_to(simd, V::load(simd, addend), output, 0);
    }
}

#[inline(always)]
fn through<S: Simd, V: Vector<S>>(
    simd: S,
    source: &[f32],
    activation: Activation,
    output: &mut [f32],
) {
    for (z, output) in source.chunks_exact(V::LEN).zip(output.chunks_exact_mut(V::LEN)) {
        put(V::load(simd, output) * slope(simd, activation, V::load(simd, z)), output, 0);
    }
}

#[inline(always)]
fn through_norm<S: Simd, V: Vector<S>>(
    simd: S,
    c: usize,
    source: &[f32],
    activation: Activation,
    norm: &Normalised,
    output: &mut [f32],
    stats: &mut PartialStats,
) {
    let (channels, mean) = (stats.channels(), get::<S, V>(simd, &norm.mean, c));
    let (scale, shift): (V, V) = (get(simd, &norm.scale, c), get(simd, &norm.shift, c));
    let (mut sum, mut products) = (V::splat(simd, 0.0), V::splat(simd, 0.0));
    with_constant!(ACTIVATION = activation, {
        for (source, output) in source.chunks_exact(channels).zip(output.chunks_exact_mut(channels))
        {
            let z: V = get(simd, source, c);
            let g = get::<S, V>(simd, output, c) * slope(simd, ACTIVATION, z.mul_add(scale, shift));
            put(g, output, c);
            sum = sum + g;
            products = products + g * (z - mean);
        }
    });
    stats.add(simd, c, [sum, products]);
}

#[inline(always)]
fn deviations<S: Simd, V: Vector<S>>(simd: S, c: usize, values: &[f32], stats: &mut PartialStats) {
    let (pivot, mut sum, mut squares) =
        (get::<S, V>(simd, stats.pivot(), c), V::splat(simd, 0.0), V::splat(simd, 0.0));
    for row in values.chunks_exact(stats.channels()) {
        let distance = get::<S, V>(simd, row, c) - pivot;
        sum = sum + distance;
        squares = distance.mul_add(distance, squares);
    }
    stats.add(simd, c, [sum, squares]);
}

impl Step<'_> {
    /// Runs `work`, which writes the output through a [`Finish`] and returns its blocks' partial statistics.
    pub(super) fn storing(
        &mut self,
        store: Store,
        work: impl FnOnce(&Self, &Finish, &mut [f32]) -> Vec<PartialStats>,
    ) -> Written {
        let partials =
            self.writing(store.output, |step, output| work(step, &step.finish(store), output));
        match (store.statistics, store.through) {
            (Some(norm), _) => self.merge_statistics(store.output, norm, &partials),
            (_, Some(View { tensor, norm: Some(norm), .. })) => {
                self.merge_gradients(tensor, norm, &partials)
            }
            _ => Written::new(),
        }
    }

    /// The scale of each channel and then the shift, if the store has an epilogue.
    pub(super) fn affine(&self, store: Store) -> Option<Vec<f32>> {
        let channels = self.shape(store.output).channels;
        match store.affine {
            Affine::None if store.activation == Activation::Identity => None,
            Affine::None => Some([vec![1.0; channels], vec![0.0; channels]].concat()),
            Affine::Bias(bias) => {
                Some([&vec![1.0; channels], self.weights(bias, channels)].concat())
            }
            Affine::Folded(norm) => {
                let (mean, variance) = self
                    .weights(norm.param_buffer.at(norm.running), 2 * channels)
                    .split_at(channels);
                Some(self.scale_and_shift(norm, mean, &inverse_deviations(variance)))
            }
        }
    }

    pub(super) fn finish(&self, store: Store) -> Finish<'_> {
        let kept = self.prepared.affine(store.output).map(Cow::Borrowed);
        let through = |view: View| {
            (
                self.values(view.tensor),
                view.activation,
                view.norm.map(|_| &self.workspace.norms[&view.tensor]),
            )
        };
        Finish {
            channels: self.shape(store.output).channels,
            affine: kept.or_else(|| self.affine(store).map(Cow::Owned)),
            activation: store.activation,
            add: store.add.map(|add| self.values(add)),
            through: store.through.map(through),
            statistics: store.statistics.is_some() && !self.graph.frozen_norms,
            prefetches: self.graph.gradients.is_some()
                && self.samples * self.shape(store.output).words() >= LARGE_TENSOR,
        }
    }
}

pub(super) fn inverse_deviations(variances: &[f32]) -> Vec<f32> {
    variances.iter().map(|variance| (variance + NORM_EPSILON).sqrt().recip()).collect()
}
