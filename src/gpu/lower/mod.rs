//! Turns one op, on one piece of the batch, into dispatches.

mod depthwise;
mod elementwise;
mod options;
mod pointwise;
mod sums;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::dispatch::{Dispatch, Resource};
use super::tuning::Tuning;
use crate::graph::{Graph, Op, Tensor};

/// A thread that leaves a tally covers at least this many pixels, or the tallies would outweigh
/// the tensor.
const TALLIED_PIXELS: usize = 8;

/// The samples that share buffers and dispatches.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub index: usize,
    pub samples: usize,
    /// The samples of a full piece. Tiles depend on this alone, so a short batch compiles nothing.
    pub capacity: usize,
    /// The samples of all pieces together.
    pub batch: usize,
}

impl Piece {
    pub fn whole(samples: usize) -> Self {
        Self { index: 0, samples, capacity: samples, batch: samples }
    }

    fn is_last(&self) -> bool {
        self.index * self.capacity + self.samples == self.batch
    }
}

pub struct Lowering<'a> {
    graph: &'a Graph,
    tuning: Tuning,
    piece: Piece,
    /// Where each normalised tensor's entries start in the table of norms.
    norm_starts: HashMap<Tensor, usize>,
    /// Entries in the table of norms.
    pub norms: usize,
    /// The most vec4s of partial sums that any op leaves.
    pub partials: usize,
    pub dispatches: Vec<Dispatch>,
}

impl<'a> Lowering<'a> {
    pub fn new(graph: &'a Graph, tuning: Tuning) -> Self {
        let (piece, norm_starts) = (Piece::whole(0), HashMap::new());
        Self { graph, tuning, piece, norm_starts, norms: 0, partials: 0, dispatches: Vec::new() }
    }

    pub fn lower(&mut self, op: &Op, piece: Piece) {
        self.piece = piece;
        match *op {
            Op::Pointwise { input, weights, store } => self.pointwise(input, weights, store),
            Op::PointwiseInputGradient { gradient, weights, store } => {
                self.pointwise_input_gradient(gradient, weights, store);
            }
            Op::PointwiseWeightGradient { input, gradient, output, bias } => {
                self.pointwise_weight_gradient(input, gradient, output, bias);
            }
            Op::Depthwise { input, weights, window, store } => {
                self.depthwise(input, weights, window, store);
            }
            Op::DepthwiseGradients { input, gradient, weights, window, output, store } => {
                self.depthwise_gradients(input, gradient, weights, window, output, store);
            }
            Op::Map { input, spread, dropout, store } => self.map(input, spread, dropout, store),
            Op::Pool { input, output } => self.pool(input, None, output),
            Op::GateGradient { input, gradient, output } => {
                self.pool(input, Some(gradient), output)
            }
            Op::Accumulate { input, total } => self.accumulate(input, total),
            Op::Normalize { input, output } => {
                self.per_sample("normalize_rows", 0, &[("x", input), ("y", output)]);
            }
            Op::NormalizeGradient { input, gradient, output } => {
                let tensors = [("x", input), ("other", gradient), ("y", output)];
                self.per_sample("normalize_gradient", 0, &tensors);
            }
            Op::Softmax { logits, classes, output } => {
                self.per_sample("softmax", classes, &[("x", logits), ("y", output)]);
            }
            Op::CrossEntropy { logits, classes, targets, losses, gradient } => {
                let tensors =
                    [("x", logits), ("other", targets), ("y", gradient), ("losses", losses)];
                self.per_sample("cross_entropy", classes, &tensors);
            }
            Op::CrossedMse { online, target, losses, gradient } => {
                let tensors =
                    [("x", online), ("other", target), ("y", gradient), ("losses", losses)];
                self.per_sample("crossed_mse", 0, &tensors);
            }
            Op::Adam { weights, trained, moments, target, step } => {
                self.adam(weights, trained, moments, target, step);
            }
            Op::Mix { global, update, alpha } => self.mix(global, update, alpha),
            Op::AugmentSequence { levels, draws, output } => {
                self.augment("sequence", ("levels", levels), draws, output);
            }
            Op::AugmentPattern { pattern, draws, output } => {
                self.augment("pattern", ("patterns", pattern), draws, output);
            }
            Op::EncodePattern { levels, cycles, counts, output } => {
                self.encode(levels, cycles, counts, output);
            }
        }
    }

    fn tensor(&self, tensor: Tensor) -> Resource {
        Resource::Tensor(tensor, self.piece.index)
    }

    /// Vec4s in a pixel.
    fn columns(&self, tensor: Tensor) -> usize {
        self.graph.shape(tensor).channels / 4
    }

    fn pixels(&self, tensor: Tensor) -> usize {
        self.graph.shape(tensor).pixels()
    }

    /// The work of moving this piece of a tensor through memory, in multiply-adds.
    fn traffic(&self, tensor: Tensor) -> usize {
        16 * self.graph.shape(tensor).words() * self.piece.samples
    }

    fn reserve_partials(&mut self, vectors: usize) {
        self.partials = self.partials.max(vectors);
    }

    /// The rows of a grid of `columns` whose threads share a full piece's `tiles`, `each` apiece.
    fn slots(&self, tiles: usize, columns: usize, each: RangeInclusive<usize>) -> usize {
        let wanted = self.tuning.threads().div_ceil(columns).max(tiles.div_ceil(*each.end()));
        // A power of two fills every workgroup, and mostly divides the tiles evenly.
        let whole = wanted.max(self.tuning.pick(1, self.tuning.workgroup())).next_power_of_two();
        whole.min(tiles.div_ceil(*each.start()))
    }
}

/// The tile of at most `most` that covers `count` with the fewest tiles and the least surplus.
fn even_tile(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most))
}
