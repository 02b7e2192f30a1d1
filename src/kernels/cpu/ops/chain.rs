//! Takes a band of rows through a depthwise layer and its neighbours at once, so that the wide maps
//! between them never leave the cache. A layer alone is the shortest chain.

use std::ops::Range;

use super::bands::{Band, bands, cut, with_band};
use super::load::Load;
use super::step::{Step, Written};
use super::store::{Finish, PartialStats};
use super::window::Convolution;
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::matmul::{Left, Output, Right, product};
use crate::kernels::graph::{Activation, Graph, Op, Param, Shape, Store, View, Window};

/// A sample's map of fewer floats stays in the cache anyway.
const LARGE_MAP: usize = 16 << 10;
/// Pixels of a pointwise layer that are finished while they are in the nearest cache.
const PIXELS: usize = 48;

fn layer(op: &Op) -> Option<(View, Param, Option<Window>, Store)> {
    match *op {
        Op::Pointwise { input, weights, store } => Some((input, weights, None, store)),
        Op::Depthwise { input, weights, window, store } => {
            Some((input, weights, Some(window), store))
        }
        _ => None,
    }
}

/// Whether the first op's output need not be stored, because the second can take it band by band.
pub fn linked(graph: &Graph, first: &Op, second: &Op) -> bool {
    let Some(((.., before, store), (input, _, after, _))) = layer(first).zip(layer(second)) else {
        return false;
    };
    let plain = input.norm.or(store.statistics).is_none()
        && input.gate.is_none()
        && input.activation == Activation::Identity;
    // Neighbouring bands would compute too many rows twice.
    let overlaps = after.is_some_and(|window| window.size > 3 * window.stride);
    (plain && !overlaps && before.or(after).is_some())
        && input.tensor == store.output
        && graph.is_private(input.tensor)
        && graph.shape(input.tensor).words() >= LARGE_MAP
}

struct Link<'a> {
    from: Shape,
    to: Shape,
    weights: &'a [f32],
    window: Option<Window>,
    finish: &'a Finish<'a>,
}

impl Step<'_> {
    /// Each of the `ops` is [`linked`] to the next.
    pub(super) fn chain(&mut self, ops: &[Op]) -> Written {
        let layers: Vec<_> = ops.iter().filter_map(layer).collect();
        let ((.., last), earlier) = layers.split_last().expect("a chain has a layer");
        self.storing(*last, |step, finish, output| {
            let finishes: Vec<_> = earlier.iter().map(|&(.., store)| step.finish(store)).collect();
            let links: Vec<_> = (layers.iter().zip(finishes.iter().chain([finish])))
                .map(|(&(input, weights, window, store), finish)| {
                    let (from, to) = (step.shape(input.tensor), step.shape(store.output));
                    let taps = window.map_or(from.channels, |window| window.size.pow(2));
                    let weights = step.weights(weights, taps * to.channels);
                    Link { from, to, weights, window, finish }
                })
                .collect();
            let (load, to) = (step.load(layers[0].0), step.shape(last.output));
            let floats = links.iter().map(|link| link.from.words()).sum::<usize>() + to.words();
            // Statistics are summed by bands, which then must not depend on the threads.
            let multiple =
                if finish.has_sums() { 1 } else { step.threads().div_ceil(step.samples) };
            let bands = bands(step.samples, to.height, floats / to.height / links.len(), multiple);
            step.each(cut(bands, output, to.width * to.channels), |(sample, rows, output)| {
                compute(load, &links, sample, rows, output)
            })
        })
    }
}

/// The last link's `rows`, from those that the links before it compute for them.
fn compute(
    load: Load,
    links: &[Link],
    sample: usize,
    rows: Range<usize>,
    output: &mut [f32],
) -> PartialStats {
    let (link @ &Link { from, .. }, earlier) = links.split_last().expect("a chain has a layer");
    let reached = link.window.map_or(rows.clone(), |Window { size, stride }| {
        let end = (rows.end - 1) * stride + size / 2 + 1;
        (rows.start * stride).saturating_sub(size / 2)..from.height.min(end)
    });
    if earlier.is_empty() {
        return with_band(load, from, sample, reached, |band| {
            link.apply(band, sample, rows, output)
        });
    }
    with_scratch([reached.len() * from.width * from.channels], |[values]| {
        compute(load, earlier, sample, reached.clone(), values);
        link.apply(&Band { values, rows: reached, shape: from }, sample, rows, output)
    })
}

impl Link<'_> {
    fn apply(
        &self,
        source: &Band,
        sample: usize,
        rows: Range<usize>,
        output: &mut [f32],
    ) -> PartialStats {
        let &Self { from, to, weights, window, finish } = self;
        let (first, epilogue) = ((sample * to.height + rows.start) * to.width, finish.epilogue());
        if let Some(window) = window {
            Convolution { source, weights, window, rows, shape: to, epilogue }.forward(output);
            return finish.after_epilogue(first, output);
        }
        let parts = source
            .values
            .chunks(PIXELS * from.channels)
            .zip(output.chunks_mut(PIXELS * to.channels));
        for (first, (input, output)) in (first..).step_by(PIXELS).zip(parts) {
            let left = Left::row_major(input, from.channels);
            product(
                left,
                Right::RowMajor(weights),
                to.channels,
                output,
                Output::Overwrite(epilogue),
            );
            finish.after_epilogue(first, output);
        }
        // Only ops that gather no statistics are linked.
        PartialStats::default()
    }
}
