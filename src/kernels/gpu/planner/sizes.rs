//! An op's sizes as its kernels see them.

use itertools::Itertools;

use super::candidates::Candidates;
use super::variant::Tail;
use crate::kernels::gpu::block::fusion::FusedBlock;
use crate::kernels::gpu::block::tiles::BlockSizes;
use crate::kernels::gpu::depthwise::tiles::DepthwiseSizes;
use crate::kernels::gpu::pointwise::tiles::MatmulSizes;
use crate::kernels::gpu::reduce::tiles::StreamSizes;
use crate::kernels::graph::{Gradient, Op, Store, Tensor, View};

impl Candidates<'_> {
    /// Bytes of one of the tensor's numbers.
    fn bytes(&self, tensor: Tensor) -> usize {
        if self.target.is_half(self.graph, tensor) { 2 } else { 4 }
    }

    pub(in crate::kernels::gpu) fn matmul_sizes(&self, index: usize) -> MatmulSizes {
        let of_view = |view: View| 1 + usize::from(view.gate.is_some());
        let of_gradient = |gradient: Gradient| {
            1 + usize::from(gradient.normed.is_some() && !self.graph.frozen_norms)
        };
        let of_store =
            |it: Store| usize::from(it.add.is_some()) + usize::from(it.through.is_some());
        let op = &self.graph.ops[index];
        let (input, output, loads, bias) = match *op {
            Op::Pointwise { input, store, .. } => {
                (input.tensor, store.output, [of_view(input), of_store(store)], false)
            }
            Op::PointwiseInputGradient { gradient, store, .. } => {
                (gradient.tensor, store.output, [of_gradient(gradient), of_store(store)], false)
            }
            Op::PointwiseWeightGradient { input, gradient, bias, .. } => {
                (input.tensor, gradient.tensor, [of_view(input), of_gradient(gradient)], bias)
            }
            _ => unreachable!("not a pointwise op"),
        };
        MatmulSizes {
            rows: self.samples * self.graph.shape(input).pixels(),
            inputs: self.graph.shape(input).channels / 4,
            outputs: self.graph.shape(output).channels / 4,
            vec4_bytes: 4 * self.bytes(input),
            loads,
            stats: op.store().is_some_and(|store| self.graph.leaves_stats(store)),
            matrices: self.target.matrices.filter(|_| self.bytes(input) == 2 && !bias),
        }
    }

    pub(in crate::kernels::gpu) fn depthwise_sizes(&self, index: usize) -> DepthwiseSizes {
        let op = &self.graph.ops[index];
        let (input, output, window, backward) = match *op {
            Op::Depthwise { input, window, store, .. } => (input, store.output, window, false),
            Op::DepthwiseGradients { input, gradient, window, .. } => {
                (input, gradient.tensor, window, true)
            }
            _ => unreachable!("not a depthwise op"),
        };
        DepthwiseSizes {
            samples: self.samples,
            input: self.graph.shape(input.tensor),
            output: self.graph.shape(output),
            window,
            backward,
            stats: op.store().is_some_and(|store| self.graph.leaves_stats(store)),
            bytes: self.bytes(output),
            room: self.target.buffer,
        }
    }

    pub(in crate::kernels::gpu) fn block_sizes(
        &self,
        block: &FusedBlock,
        tail: Tail,
    ) -> BlockSizes {
        let bytes = self.bytes(block.filter.store.output);
        BlockSizes::of(self.graph, block, tail == Tail::Project, self.samples, bytes)
    }

    pub(super) fn stream(&self, op: &Op, tensor: Tensor) -> StreamSizes {
        let shape = self.graph.shape(tensor);
        let moved = op.tensors().into_iter().unique().filter(|&t| self.graph.shape(t) == shape);
        let bytes = moved.map(|tensor| 4 * self.bytes(tensor)).sum();
        StreamSizes {
            samples: self.samples,
            pixels: shape.pixels(),
            vec4s: shape.channels / 4,
            bytes,
        }
    }
}
