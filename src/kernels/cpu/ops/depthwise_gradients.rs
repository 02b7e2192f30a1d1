//! Both gradients of depthwise convolutions and the stem, band by band.

use std::ops::Range;

use super::bands::{bands, cut, with_band};
use super::load::Load;
use super::step::{Step, Written};
use super::store::{Finish, PartialStats, sum_in_order};
use super::window::{Convolution, weight_gradient};
use crate::kernels::graph::{Gradient, Param, Shape, Store, View, Window};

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
        let mut dw = Vec::new();
        let mut both = |step: &Self, finish: Option<&Finish>, dx: &mut [f32]| {
            let (from, to) = (step.shape(input.tensor), step.shape(gradient.tensor));
            let line = from.width * from.channels;
            let bands = bands(
                step.samples,
                from.height,
                2 * line + to.width * to.channels / window.stride,
                1,
            );
            let weights = step.weights(weights, window.size.pow(2) * to.channels);
            let (x, dy) = (step.load(input), step.load_gradient(gradient));
            let backward = Backward { x, dy, from, to, window, weights, finish };
            let bands = cut(bands, dx, if finish.is_some() { line } else { 0 });
            let (parts, partials): (Vec<_>, _) = step
                .each(bands, |(sample, rows, dx)| backward.band(sample, rows, dx))
                .into_iter()
                .unzip();
            dw = sum_in_order(parts.iter().map(Vec::as_slice), weights.len());
            partials
        };
        let mut written = Written::new();
        match store {
            Some(store) => {
                written = self.storing(store, |step, finish, dx| both(step, Some(finish), dx))
            }
            None => drop(both(self, None, &mut [])),
        }
        written.push((output, dw));
        written
    }
}

struct Backward<'a> {
    x: Load<'a>,
    dy: Load<'a>,
    from: Shape,
    to: Shape,
    window: Window,
    weights: &'a [f32],
    /// Absent if the input needs no gradient.
    finish: Option<&'a Finish<'a>>,
}

impl Backward<'_> {
    /// Writes `dx` for a band of input rows, and returns their part of the weights' gradient.
    fn band(&self, sample: usize, rows: Range<usize>, dx: &mut [f32]) -> (Vec<f32>, PartialStats) {
        let (&Self { from, to, window, weights, .. }, pad) = (self, self.window.size / 2);
        let stride = window.stride;
        let touching = rows.start.saturating_sub(pad).div_ceil(stride)
            ..to.height.min((rows.end - 1 + pad) / stride + 1);
        with_band(self.dy, to, sample, touching, |dy| {
            let mut dw = vec![0.0; weights.len()];
            with_band(self.x, from, sample, rows.clone(), |x| {
                weight_gradient(x, dy, window, &mut dw)
            });
            let Some(finish) = self.finish else { return (dw, PartialStats::default()) };
            let first = (sample * from.height + rows.start) * from.width;
            Convolution { source: dy, weights, window, rows, shape: from, epilogue: None }
                .backward(dx);
            (dw, finish.block(first, dx))
        })
    }
}
