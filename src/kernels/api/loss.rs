//! The losses, each with its gradient.

use wgpu::BufferSlice;

use super::compile::{Kernel, Kernels};
use super::operands::{KernelError, in_fours};
use crate::kernels::graph::{Graph, Rowwise, Shape, Tensor};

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
        self.loss(&Rowwise::CROSS_ENTROPY, classes, loss)
    }

    /// The mean of the squared errors in a row of `width` floats, padded as for cross-entropy.
    pub fn mse(&self, width: usize, loss: Loss) -> Result<Kernel, KernelError> {
        self.loss(&Rowwise::MSE, width, loss)
    }

    /// The self-supervised loss. Rows 2i and 2i + 1 are two views of one recording, and each input's
    /// loss is its squared distance from the other view's target. `width` is a multiple of four.
    pub fn crossed_mse(&self, width: usize, loss: Loss) -> Result<Kernel, KernelError> {
        in_fours(width)?;
        self.loss(&Rowwise::CROSSED_MSE, width, loss)
    }

    fn loss(
        &self,
        kernel: &'static Rowwise,
        len: usize,
        loss: Loss,
    ) -> Result<Kernel, KernelError> {
        let (mut graph, width) = (Graph::default(), len.checked_next_multiple_of(4).unwrap_or(0));
        in_fours(width)?;
        let [input, targets] = [(); 2].map(|()| graph.tensor(Shape::vector(width)));
        let losses = graph.loss(kernel, input, targets, len);
        let gradient = Tensor(graph.shapes.len() - 1);
        let operands = [
            input.bind(loss.input).named("input"),
            targets.bind(loss.targets).named("targets"),
            losses.bind(loss.losses).named("losses"),
            gradient.bind(loss.gradient).named("gradient"),
        ];
        self.compile(&graph, loss.samples, &operands)
    }
}
