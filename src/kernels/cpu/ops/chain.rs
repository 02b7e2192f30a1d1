//! Takes a band of rows through a depthwise layer and its neighbours at once, so that the wide maps
//! between them never leave the cache. A layer alone is the shortest chain.

use std::ops::Range;

use itertools::Itertools;

use super::bands::{Band, bands, cut, with_band};
use super::load::Load;
use super::step::{Step, Written};
use super::store::Finish;
use super::sums::PartialStats;
use super::window::Convolution;
use crate::kernels::cpu::floats::{LINE, with_scratch};
use crate::kernels::cpu::matmul::{Left, Output, Right, product};
use crate::kernels::graph::{Activation, Graph, Op, Param, Shape, Store, View, Window};

/// A sample's map of fewer floats stays in the cache anyway.
const LARGE_MAP: usize = 16 << 10;
/// A chain moves on by rows that involve about so many floats, which the second-level cache holds.
const STREAMED_FLOATS: usize = 64 << 10;
/// But at least by so many pixels, which repay reading the weights.
const STREAMED_PIXELS: usize = 192;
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
    // The threads' bands of a low map would compute too many rows twice.
    let overlaps = after.is_some_and(|window| window.size > 3 * window.stride)
        && graph.shape(input.tensor).height < 64;
    (plain && !overlaps && before.or(after).is_some())
        && input.tensor == store.output
        && graph.is_private(input.tensor)
        && graph.shape(input.tensor).words() >= LARGE_MAP
}

struct Link<'a> {
    from: Shape,
    to: Shape,
    weights: &'a [f32],
    packed: Option<Right<'a>>,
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
                    let packed = step.prepared.packed(store.output);
                    Link { from, to, weights, packed, window, finish }
                })
                .collect();
            let (load, to) = (step.load(layers[0].0), step.shape(last.output));
            let floats = links.iter().map(|link| link.from.words()).sum::<usize>() + to.words();
            // Statistics are summed by bands, which then must not depend on the threads.
            let multiple =
                if finish.has_sums() { 1 } else { step.threads().div_ceil(step.samples) };
            // A longer chain streams through one band for each thread.
            let line = if earlier.is_empty() { floats / to.height } else { 0 };
            let rows =
                (STREAMED_FLOATS * to.height / floats).max(STREAMED_PIXELS.div_ceil(to.width));
            let bands = bands(step.samples, to.height, line, multiple);
            let bands = cut(bands, output, to.width * to.channels);
            step.each_finished(
                (bands, step.samples * to.pixels()),
                finish,
                |(sample, band, output), stats| {
                    let chain = Chain { load, sample };
                    match earlier {
                        [] => chain.compute(&links, &mut [], band, output, stats),
                        _ => chain.stream(&links, band, rows, output, stats),
                    }
                },
            )
        })
    }
}

/// The rows of a link's output that the next link last read.
struct Kept<'a> {
    values: &'a mut [f32],
    rows: Range<usize>,
}

/// The input of the first link.
#[derive(Clone, Copy)]
struct Chain<'a> {
    load: Load<'a>,
    sample: usize,
}

impl Chain<'_> {
    /// Computes the last link's `band`, at most so many `rows` at a time.
    fn stream(
        self,
        links: &[Link],
        band: Range<usize>,
        rows: usize,
        output: &mut [f32],
        stats: &mut PartialStats,
    ) {
        let rows = band.len().div_ceil(band.len().div_ceil(rows));
        let lens = links[1..].iter().rev().scan(rows, |rows, link| {
            *rows = link.window.map_or(*rows, |window| (*rows - 1) * window.stride + window.size);
            Some((*rows * link.from.width * link.from.channels).next_multiple_of(LINE))
        });
        let (lens, line) = (lens.collect_vec(), output.len() / band.len());
        with_scratch([lens.iter().sum()], |[mut rest]| {
            let part = |&len| rest.split_off_mut(..len).expect("the parts fit");
            let mut kept =
                lens.iter().rev().map(part).map(|values| Kept { values, rows: 0..0 }).collect_vec();
            for (top, output) in band.step_by(rows).zip(output.chunks_mut(rows * line)) {
                self.compute(links, &mut kept, top..top + output.len() / line, output, stats);
            }
        });
    }

    /// The last link's `rows`, from those that the links before it have `kept` or compute now.
    fn compute(
        self,
        links: &[Link],
        kept: &mut [Kept],
        rows: Range<usize>,
        output: &mut [f32],
        stats: &mut PartialStats,
    ) {
        let (link @ &Link { from, .. }, earlier) = links.split_last().expect("a chain has a layer");
        let reached = link.window.map_or(rows.clone(), |Window { size, stride }| {
            let end = (rows.end - 1) * stride + size / 2 + 1;
            (rows.start * stride).saturating_sub(size / 2)..from.height.min(end)
        });
        let Some((own, kept)) = kept.split_last_mut() else {
            return with_band(self.load, from, self.sample, reached, |band| {
                link.apply(band, self.sample, rows, output, stats)
            });
        };
        let line = from.width * from.channels;
        let (old, held) = (own.rows.end.saturating_sub(reached.start), own.rows.len());
        own.values.copy_within((held - old) * line..held * line, 0);
        let values = &mut own.values[..reached.len() * line];
        if old < reached.len() {
            self.compute(
                earlier,
                kept,
                reached.start + old..reached.end,
                &mut values[old * line..],
                stats,
            );
        }
        own.rows = reached.clone();
        link.apply(&Band { values, rows: reached, shape: from }, self.sample, rows, output, stats)
    }
}

impl Link<'_> {
    fn apply(
        &self,
        source: &Band,
        sample: usize,
        rows: Range<usize>,
        output: &mut [f32],
        stats: &mut PartialStats,
    ) {
        let &Self { from, to, weights, packed, window, finish } = self;
        let (first, epilogue) = ((sample * to.height + rows.start) * to.width, finish.epilogue());
        if let Some(window) = window {
            Convolution { source, weights, window, rows, shape: to, epilogue }.run(output);
            return finish.after_epilogue(first, output, stats);
        }
        let parts = source
            .values
            .chunks(PIXELS * from.channels)
            .zip(output.chunks_mut(PIXELS * to.channels));
        for (first, (input, output)) in (first..).step_by(PIXELS).zip(parts) {
            let left = Left::row_major(input, from.channels);
            product(
                left,
                packed.unwrap_or(Right::RowMajor(weights)),
                to.channels,
                output,
                Output::Overwrite(epilogue),
            );
            finish.after_epilogue(first, output, stats);
        }
    }
}
