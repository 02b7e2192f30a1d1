//! Turns one step, on one piece of the batch, into dispatches.

mod block;
mod depthwise;
mod excite;
mod flat;
mod loss;
mod map;
mod merge;
mod options;
mod pointwise;
mod staged;
mod sums;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::dispatch::{Dispatch, Resource};
use super::target::Target;
use super::variants::{Menu, Variant};
use crate::kernels::graph::{Graph, Op, Tensor};

/// For a software driver: one SIMD register of threads, and enough of them to keep it busy.
/// Beyond that many, longer threads leave fewer partial sums.
const SOFTWARE_WORKGROUP: usize = 8;
const SOFTWARE_THREADS: usize = 256;
/// There, a thread that leaves a tally covers at least this many pixels, or the tallies would
/// outweigh the tensor.
const TALLIED_PIXELS: usize = 8;

/// The aliases of the bindings that may hold f16.
const STORED_AS: [(&str, &str); 6] =
    [("x", "X"), ("dy", "DY"), ("z", "Z"), ("y", "Y"), ("addend", "ADDEND"), ("source", "SOURCE")];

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
    target: &'a Target,
    /// Which tensors are stored in f16.
    halves: Vec<bool>,
    /// The step's first op.
    index: usize,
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
    pub fn new(graph: &'a Graph, target: &'a Target) -> Self {
        Self {
            graph,
            target,
            halves: (0..graph.shapes.len()).map(|at| target.is_half(graph, Tensor(at))).collect(),
            index: 0,
            piece: Piece::whole(0),
            norm_starts: HashMap::new(),
            norms: 0,
            partials: 0,
            dispatches: Vec::new(),
        }
    }

    pub fn lower(&mut self, index: usize, variant: Variant, piece: Piece) {
        (self.index, self.piece) = (index, piece);
        match variant {
            Variant::Product(tile) => self.staged(None, Some(tile), true),
            Variant::Weights(tile) => self.staged(Some(tile), None, true),
            Variant::Gradients { weights, product, together } => {
                self.staged(Some(weights), Some(product), together);
            }
            Variant::Excite { workgroup } => self.excite(index, workgroup, None),
            Variant::Block(tile, tail) => self.block(tile, tail),
            _ => self.single(variant),
        }
    }

    fn single(&mut self, variant: Variant) {
        match self.graph.ops[self.index] {
            Op::Pointwise { .. } | Op::PointwiseInputGradient { .. } => self.pointwise(),
            Op::PointwiseWeightGradient { .. } => self.pointwise_weight_gradient(),
            Op::Depthwise { input, weights, store, .. } => {
                self.depthwise(variant, input, weights, store);
            }
            Op::DepthwiseGradients { input, gradient, weights, output, store, .. } => {
                self.depthwise_gradients(variant, input, gradient, weights, output, store);
            }
            Op::Map { input, spread, dropout, store } => {
                self.map(variant, input, spread, dropout, store);
            }
            Op::Pool { input, output } => self.pool(variant, input, None, output),
            Op::GateGradient { input, gradient, output } => {
                self.pool(variant, input, Some(gradient), output)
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
                self.augment("sequence", ("levels", levels), draws, None, output);
            }
            Op::AugmentPattern { pattern, draws, background, output } => {
                self.augment("pattern", ("patterns", pattern), draws, background, output);
            }
        }
    }

    fn push(&mut self, mut dispatch: Dispatch) {
        let mut tensors = Vec::new();
        for (name, resource) in dispatch.bindings.clone() {
            let Resource::Tensor(tensor, _) = resource else { continue };
            tensors.push(tensor);
            if self.halves[tensor.0] {
                let alias = STORED_AS.iter().find(|it| it.0 == name).expect("a layer's binding").1;
                dispatch.alias(alias, ["f16", "vec2<f16>", "vec4<f16>"][dispatch.width / 2]);
            }
        }
        let bytes = |t: Tensor| self.graph.shape(t).words() * if self.halves[t.0] { 2 } else { 4 };
        dispatch.cost.tensor_bytes =
            tensors.into_iter().unique().map(bytes).sum::<usize>() * self.piece.samples;
        if self.target.is_software() {
            // A software driver compiles slowly, so layers share their shaders.
            dispatch.shader.given.sizes.clear();
        }
        dispatch.op = self.index;
        self.dispatches.push(dispatch);
    }

    /// For a full piece.
    fn menu(&self) -> Menu<'a> {
        Menu { graph: self.graph, target: self.target, samples: self.piece.capacity }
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

    fn reserve_partials(&mut self, vectors: usize) {
        self.partials = self.partials.max(vectors);
    }
}

/// For a software driver, the rows of a grid of `columns` whose threads share `tiles`, `each` apiece.
fn software_slots(tiles: usize, columns: usize, each: RangeInclusive<usize>) -> usize {
    let wanted = SOFTWARE_THREADS.div_ceil(columns).max(tiles.div_ceil(*each.end()));
    // A power of two fills every workgroup, and mostly divides the tiles evenly.
    wanted.max(SOFTWARE_WORKGROUP).next_power_of_two().min(tiles.div_ceil(*each.start()))
}
