//! Turns one step, on one chunk of the batch, into dispatches.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::candidates::Candidates;
use super::variant::Variant;
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::target::Target;
use crate::kernels::graph::{Graph, Op, Param, Tensor};

/// For a software driver: one SIMD register of threads, and enough of them to keep it busy.
/// Beyond that many, longer threads leave fewer partial sums.
pub const SOFTWARE_WORKGROUP: usize = 8;
pub const SOFTWARE_THREADS: usize = 256;
/// There, a thread that writes partial statistics covers at least this many pixels, or they would
/// outweigh the tensor.
pub const PIXELS_PER_STATS: usize = 8;

/// The aliases of the bindings that may hold f16.
pub const STORED_AS: [(&str, &str); 6] =
    [("x", "X"), ("dy", "DY"), ("z", "Z"), ("y", "Y"), ("addend", "ADDEND"), ("source", "SOURCE")];

/// The samples that share buffers and dispatches.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub index: usize,
    pub samples: usize,
    /// The samples of a full chunk. Tiles depend on this alone, so a short batch compiles nothing.
    pub capacity: usize,
    /// The samples of all chunks together.
    pub batch: usize,
}

impl Chunk {
    pub fn whole(samples: usize) -> Self {
        Self { index: 0, samples, capacity: samples, batch: samples }
    }

    pub fn is_last(&self) -> bool {
        self.index * self.capacity + self.samples == self.batch
    }
}

/// `copies` runs of `len` vec4s in the partial sums, `stride` apart, whose sum is a gradient.
#[derive(Clone, Copy)]
pub struct PendingSum {
    pub origin: usize,
    pub stride: usize,
    pub copies: usize,
    pub len: usize,
    pub output: Param,
    /// For γ's gradient, the norm's place in the table.
    pub norm: Option<usize>,
}

pub struct Lowering<'a> {
    pub graph: &'a Graph,
    pub target: &'a Target,
    /// Which tensors are stored in f16.
    pub halves: Vec<bool>,
    /// The step's first op.
    pub index: usize,
    pub chunk: Chunk,
    /// Where each normalised tensor's entries start in the table of norms.
    pub norm_starts: HashMap<Tensor, usize>,
    /// Entries in the table of norms.
    pub norms: usize,
    /// The most vec4s of partial sums that any op leaves.
    pub partials: usize,
    /// Where this step's partial sums start: after those of `pending`.
    pub first_partial: usize,
    /// With frozen norms, the gradients that still lie in the partial sums.
    pub pending: Vec<PendingSum>,
    pub dispatches: Vec<Dispatch>,
}

impl<'a> Lowering<'a> {
    pub fn new(graph: &'a Graph, target: &'a Target) -> Self {
        Self {
            graph,
            target,
            halves: (0..graph.shapes.len()).map(|at| target.is_half(graph, Tensor(at))).collect(),
            index: 0,
            chunk: Chunk::whole(0),
            norm_starts: HashMap::new(),
            norms: 0,
            partials: 0,
            first_partial: 0,
            pending: Vec::new(),
            dispatches: Vec::new(),
        }
    }

    pub fn lower(&mut self, index: usize, variant: Variant, chunk: Chunk) {
        (self.index, self.chunk) = (index, chunk);
        match variant {
            Variant::Matmul(tile) => self.tiled(None, Some(tile), true),
            Variant::Weights(tile) => self.tiled(Some(tile), None, true),
            Variant::Gradients { weights, matmul, together } => {
                self.tiled(Some(weights), Some(matmul), together);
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
            Op::Rowwise { kernel, input, other, len, output, losses } => {
                self.rowwise(
                    kernel.name,
                    len,
                    input,
                    [("other", other), ("y", Some(output)), ("losses", losses)],
                );
            }
            Op::Adam { weights, trained, moments, target, step } => {
                self.adam(weights, trained, moments, target, step);
            }
            Op::Mix { global, update, alpha } => self.mix(global, update, alpha),
            Op::ControlVariates(it) => self.control_variates(it),
            Op::AugmentSequence { levels, draws, output } => {
                self.augment("sequence", ("levels", levels), draws, None, output);
            }
            Op::AugmentPattern { pattern, draws, background, output } => {
                self.augment("pattern", ("patterns", pattern), draws, background, output);
            }
        }
    }

    pub fn push(&mut self, mut dispatch: Dispatch) {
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
            tensors.into_iter().unique().map(bytes).sum::<usize>() * self.chunk.samples;
        if self.target.is_software() {
            // A software driver compiles slowly, so layers share their shaders.
            dispatch.shader.given.sizes.clear();
        }
        dispatch.op = self.index;
        self.dispatches.push(dispatch);
    }

    /// For a full chunk.
    pub fn candidates(&self) -> Candidates<'a> {
        Candidates { graph: self.graph, target: self.target, samples: self.chunk.capacity }
    }

    pub fn tensor(&self, tensor: Tensor) -> Resource {
        Resource::Tensor(tensor, self.chunk.index)
    }

    /// Vec4s in a pixel.
    pub fn vec4s(&self, tensor: Tensor) -> usize {
        self.graph.shape(tensor).channels / 4
    }

    pub fn pixels(&self, tensor: Tensor) -> usize {
        self.graph.shape(tensor).pixels()
    }

    pub fn reserve_partials(&mut self, vectors: usize) {
        self.partials = self.partials.max(vectors);
    }
}

/// For a software driver, the rows of a grid of `vec4s` whose threads share `tiles`, `each` apiece.
pub fn software_slots(tiles: usize, vec4s: usize, each: RangeInclusive<usize>) -> usize {
    let wanted = SOFTWARE_THREADS.div_ceil(vec4s).max(tiles.div_ceil(*each.end()));
    // A power of two fills every workgroup, and mostly divides the tiles evenly.
    wanted.max(SOFTWARE_WORKGROUP).next_power_of_two().min(tiles.div_ceil(*each.start()))
}
