//! The graph itself.

use super::op::Op;
use super::tensor::{Param, ParamBuffer, Shape, Tensor};

/// Tensors, parameter buffers, and the ops on them in order.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub shapes: Vec<Shape>,
    /// The length of each parameter buffer.
    pub param_buffers: Vec<usize>,
    pub ops: Vec<Op>,
    /// Tensors that the host writes or reads. An executor may reuse the memory of the others.
    pub ports: Vec<Tensor>,
    /// Where gradients go, at their parameters' offsets.
    pub gradients: Option<ParamBuffer>,
    /// Whether layers that learn normalise by their running statistics, and leave those as they are.
    pub frozen_norms: bool,
    /// The layer that some weights, or their gradient, belong to. For people.
    pub names: Vec<(Param, String)>,
    /// The first op that [`Self::backward`] could not differentiate, which [`Self::check`] reports.
    pub undifferentiable: Option<usize>,
}

impl Graph {
    pub fn tensor(&mut self, shape: Shape) -> Tensor {
        self.shapes.push(shape);
        Tensor(self.shapes.len() - 1)
    }

    /// A new tensor that the host writes or reads.
    pub fn port(&mut self, shape: Shape) -> Tensor {
        let tensor = self.tensor(shape);
        self.expose(tensor)
    }

    /// Lets the host read `tensor` after a run.
    pub fn expose(&mut self, tensor: Tensor) -> Tensor {
        self.ports.push(tensor);
        tensor
    }

    pub fn param_buffer(&mut self, len: usize) -> ParamBuffer {
        self.param_buffers.push(len);
        ParamBuffer(self.param_buffers.len() - 1)
    }

    pub fn shape(&self, tensor: Tensor) -> Shape {
        self.shapes[tensor.0]
    }

    /// A new tensor of `other`'s shape.
    pub fn like(&mut self, other: Tensor) -> Tensor {
        self.tensor(self.shape(other))
    }

    /// How many neighbouring samples belong together, so that no split may part them.
    pub fn sample_group(&self) -> usize {
        if self.ops.iter().any(|op| matches!(op, Op::Rowwise { kernel, .. } if kernel.crossed)) {
            2
        } else {
            1
        }
    }
}
