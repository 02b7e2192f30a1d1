//! Appends forward ops to a graph.

use super::definition::Graph;
use super::op::{Dropout, Op, Window};
use super::options::{Activation, Affine, Store, View};
use super::rowwise::Rowwise;
use super::tensor::{Param, Shape, Tensor};

/// Whether layers learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Batch statistics. The raw output is stored, since the backward pass needs it, and its
    /// consumers normalise and activate as they load.
    Train,
    /// Running statistics, folded with the activation and the residual into the store.
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvKind {
    Pointwise,
    Depthwise(Window),
}

/// A convolution with all that follows it.
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    pub filter: ConvKind,
    pub channels: usize,
    pub weights: Param,
    /// A bias lies right after its weights. Batch norm is `Folded` in either mode.
    pub affine: Affine,
    pub activation: Activation,
    pub residual: Option<View>,
}

impl Graph {
    pub fn conv(&mut self, input: View, conv: Conv, mode: Mode) -> View {
        let Shape { height, width, .. } = self.shape(input.tensor);
        let stride = match conv.filter {
            ConvKind::Pointwise => 1,
            ConvKind::Depthwise(window) => window.stride,
        };
        let output =
            self.tensor(Shape::new(height.div_ceil(stride), width.div_ceil(stride), conv.channels));
        let add = conv.residual.map(|residual| self.stored(residual));
        let mut store = Store { affine: conv.affine, ..output.into() };
        let mut view = View::from(output);
        if mode == Mode::Fixed {
            (store.activation, store.add) = (conv.activation, add);
        } else {
            view.activation = conv.activation;
            if let Affine::Folded(norm) = conv.affine {
                (store.affine, store.statistics, view.norm) =
                    (Affine::None, Some(norm), Some(norm));
            }
        }
        let weights = conv.weights;
        self.ops.push(match conv.filter {
            ConvKind::Pointwise => Op::Pointwise { input, weights, store },
            ConvKind::Depthwise(window) => Op::Depthwise { input, weights, window, store },
        });
        match add {
            Some(_) if mode == Mode::Train => self.map(view, None, add).into(),
            _ => view,
        }
    }

    fn map(&mut self, input: View, dropout: Option<Dropout>, add: Option<Tensor>) -> Tensor {
        let output = self.like(input.tensor);
        let store = Store { add, ..output.into() };
        self.ops.push(Op::Map { input: Some(input), spread: None, dropout, store });
        output
    }

    /// The view's values as a tensor of their own.
    pub fn stored(&mut self, view: View) -> Tensor {
        if view.is_plain() { view.tensor } else { self.map(view, None, None) }
    }

    pub fn dropout(&mut self, input: View, dropout: Dropout) -> Tensor {
        self.map(input, Some(dropout), None)
    }

    pub fn pool(&mut self, input: View) -> Tensor {
        let output = self.tensor(Shape::vector(self.shape(input.tensor).channels));
        self.ops.push(Op::Pool { input, output });
        output
    }

    /// Applies a row-wise kernel to the first `len` numbers of each sample.
    pub fn rowwise(
        &mut self,
        kernel: &'static Rowwise,
        input: Tensor,
        other: Option<Tensor>,
        len: usize,
    ) -> Tensor {
        let output = self.like(input);
        self.ops.push(Op::Rowwise { kernel, input, other, len, output, losses: None });
        output
    }

    /// As [`Self::rowwise`], for a loss. Returns (loss, 1, 0, 0) for each sample.
    pub fn loss(
        &mut self,
        kernel: &'static Rowwise,
        input: Tensor,
        targets: Tensor,
        len: usize,
    ) -> Tensor {
        let (losses, output) = (self.tensor(Shape::vector(4)), self.like(input));
        self.ops.push(Op::Rowwise {
            kernel,
            input,
            other: Some(targets),
            len,
            output,
            losses: Some(losses),
        });
        losses
    }

    pub fn normalize(&mut self, input: Tensor) -> Tensor {
        self.rowwise(&Rowwise::NORMALIZE, input, None, self.shape(input).words())
    }

    pub fn softmax(&mut self, logits: Tensor, classes: usize) -> Tensor {
        self.rowwise(&Rowwise::SOFTMAX, logits, None, classes)
    }

    pub fn cross_entropy(&mut self, logits: Tensor, classes: usize, targets: Tensor) -> Tensor {
        self.loss(&Rowwise::CROSS_ENTROPY, logits, targets, classes)
    }

    pub fn crossed_mse(&mut self, online: Tensor, target: Tensor) -> Tensor {
        self.loss(&Rowwise::CROSSED_MSE, online, target, self.shape(online).words())
    }
}
