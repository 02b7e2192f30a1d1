//! The losses, each with its gradient.

use wgpu::BufferSlice;

use super::operands::{Operand, in_fours, indexable};
use super::{Kernel, KernelError, Kernels};
use crate::kernels::graph::{Graph, Shape, Tensor};

/// The buffers of a loss. But for `losses`, each has a row for every sample.
#[derive(Clone, Copy, Debug)]
pub struct Loss<'a> {
    /// The number of rows.
    pub samples: usize,
    /// The network's output.
    pub input: BufferSlice<'a>,
    /// What the output should be.
    pub targets: BufferSlice<'a>,
    /// Overwritten with four floats for each sample: its loss, 1, 0 and 0.
    pub losses: BufferSlice<'a>,
    /// Overwritten with the gradient of the samples' mean loss by `input`.
    pub gradient: BufferSlice<'a>,
}

impl Kernels {
    /// Softmax cross-entropy of logits against probabilities that sum to 1. A row is `classes`
    /// floats, padded to a multiple of four; the padding is ignored, and its gradient is 0.
    pub fn cross_entropy(&self, classes: usize, loss: Loss) -> Result<Kernel, KernelError> {
        indexable(&[classes])?;
        let append = |graph: &mut Graph, x, targets| graph.cross_entropy(x, classes, targets);
        self.loss(classes.next_multiple_of(4), loss, append)
    }

    /// The self-supervised loss. Rows 2i and 2i + 1 are two views of one recording, and each input's
    /// loss is its squared distance from the other view's target. `width` is a multiple of four.
    pub fn crossed_mse(&self, width: usize, loss: Loss) -> Result<Kernel, KernelError> {
        if !loss.samples.is_multiple_of(2) {
            return Err(KernelError::Shape("views come in pairs"));
        }
        self.loss(width, loss, Graph::crossed_mse)
    }

    fn loss(
        &self,
        width: usize,
        loss: Loss,
        append: impl FnOnce(&mut Graph, Tensor, Tensor) -> Tensor,
    ) -> Result<Kernel, KernelError> {
        in_fours(width)?;
        indexable(&[loss.samples, width])?;
        let mut graph = Graph::default();
        let [input, targets] = [(); 2].map(|()| graph.tensor(Shape::vector(width)));
        let losses = append(&mut graph, input, targets);
        let gradient = Tensor(graph.shapes.len() - 1);
        let operands = [
            Operand::read("input", input, loss.input),
            Operand::read("targets", targets, loss.targets),
            Operand::written("losses", losses, loss.losses),
            Operand::written("gradient", gradient, loss.gradient),
        ];
        self.prepare(&graph, loss.samples, &operands)
    }
}
