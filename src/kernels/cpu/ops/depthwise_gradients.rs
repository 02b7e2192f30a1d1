//! The gradients of depthwise convolutions and the stem, band by band.

use itertools::Itertools;

use super::bands::{Band, bands, cut, with_band};
use super::stem_gradient::stem_gradient;
use super::step::{Step, Written};
use super::sums::{GROUP_ROWS, PartialStats};
use super::window_gradients::{Gradients, Sums};
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::prefetch::{self, LARGE_TENSOR};
use crate::kernels::graph::{Activation, Gradient, Param, Store, Tensor, View, Window};

impl Step<'_> {
    pub(super) fn depthwise_gradients(
        &mut self,
        input: View,
        gradient: Gradient,
        weights: Param,
        window: Window,
        output: Param,
        store: Option<Store>,
    ) -> Written {
        let Some(store) = store else {
            let dw = match self.shape(input.tensor).channels {
                1 => self.stem_gradient(input.tensor, gradient, window),
                _ => self.both_gradients(input, gradient, (weights, window), None, &mut []).0,
            };
            return vec![(output, dw)];
        };
        let mut dw = Vec::new();
        let mut written = self.storing(store, |step, _, dx| {
            let stats;
            (dw, stats) = step.both_gradients(input, gradient, (weights, window), Some(store), dx);
            vec![stats]
        });
        written.push((output, dw));
        written
    }

    fn stem_gradient(&self, input: Tensor, gradient: Gradient, window: Window) -> Vec<f32> {
        let (from, to) = (self.shape(input), self.shape(gradient.tensor));
        let bands = bands(self.samples, to.height, to.width * to.channels, 1);
        let parts = self.each(bands, |(sample, rows)| {
            let x = Band { values: self.sample(input, sample), rows: 0..from.height, shape: from };
            let mut dw = vec![0.0; window.size.pow(2) * to.channels];
            let load = self.load_gradient(gradient);
            with_band(load, to, sample, rows, |dy| stem_gradient(&x, dy, &mut dw));
            dw
        });
        self.sum_blocks(&parts)
    }

    /// Writes `dx` if there is a `store`, and returns the weights' gradient with the store's sums.
    fn both_gradients(
        &self,
        input: View,
        gradient: Gradient,
        (weights, window): (Param, Window),
        store: Option<Store>,
        dx: &mut [f32],
    ) -> (Vec<f32>, PartialStats) {
        let shape = self.shape(input.tensor);
        let (channels, line) = (shape.channels, shape.width * shape.channels);
        let weights = self.weights(weights, window.size.pow(2) * channels);
        let (ones, zeros) = (vec![1.0; channels], vec![0.0; channels]);
        let norm = input.norm.map(|_| &self.workspace.norms[&input.tensor]);
        let norm = norm.map_or([&ones[..], &zeros, &zeros], |it| [&it.scale, &it.shift, &it.mean]);
        let through =
            store.and_then(|it| it.through).map_or(Activation::Identity, |it| it.activation);

        let (dy, to) = (self.load_gradient(gradient), self.shape(gradient.tensor));
        // Only the gradient under a band must stay in the cache.
        let bands = bands(self.samples, shape.height, to.words() / 2 / shape.height, 1);
        let bands = cut(bands, dx, store.map_or(0, |_| line));
        let blocks = bands.into_iter().chunks(GROUP_ROWS.div_ceil(shape.pixels()));
        let parts = self.each(blocks.into_iter().map(Vec::from_iter).collect(), |block| {
            let mut sums = Sums::new(window, channels);
            for (sample, rows, dx) in block {
                let own = |tensor| &self.sample(tensor, sample)[rows.start * line..rows.end * line];
                let z = Band { values: own(input.tensor), rows: rows.clone(), shape };
                let (activation, addend) = (input.activation, store.and_then(|it| it.add).map(own));
                let (pad, stride) = (window.size / 2, window.stride);
                let touching = rows.start.saturating_sub(pad).div_ceil(stride)
                    ..to.height.min((rows.end - 1 + pad) / stride + 1);
                if self.samples * shape.words() >= LARGE_TENSOR {
                    [z.values, dx].into_iter().for_each(|band| prefetch::queue(band, 1));
                }
                with_band(dy, to, sample, touching, |dy| {
                    let layer =
                        Gradients { z, norm, activation, through, addend, dy, weights, window };
                    match store {
                        Some(_) => layer.run(dx, &mut sums),
                        None => with_scratch([rows.len() * line], |[dx]| layer.run(dx, &mut sums)),
                    }
                });
            }
            sums.into_rows()
        });
        let mut dw = self.sum_blocks(&parts);
        let stats =
            PartialStats::backward(self.samples * shape.pixels(), dw.split_off(weights.len()));
        (dw, stats)
    }
}
