//! The ops.

use super::options::{Gradient, Store, View};
use super::rowwise::Rowwise;
use super::tensor::{Param, ParamBuffer, Tensor};

/// A square window, padded with `size / 2` zeros on every side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
}

/// Zeroes a share `rate` of the elements and scales up the rest.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub rate: f32,
    /// One random word for each sample.
    pub seeds: Tensor,
}

/// A site takes the global model, and learns how the mean gradient differs from its own.
#[derive(Clone, Copy, Debug)]
pub struct ControlVariates {
    /// The new weights, and then the mean of all sites' first moments, which replaces the site's.
    pub global: ParamBuffer,
    pub weights: ParamBuffer,
    pub moments: [ParamBuffer; 2],
    /// Becomes `kept * correction + rate * (mean - first moment)`.
    pub correction: ParamBuffer,
    pub kept: f32,
    pub rate: f32,
    /// The root of the second moment becomes at least this share of the mean.
    pub least: f32,
}

/// Tensors are NHWC. Every op overwrites its outputs unless it says otherwise.
#[derive(Clone, Debug)]
pub enum Op {
    /// A 1×1 convolution or linear layer. Weights are `[input channel][output channel]`.
    Pointwise {
        input: View,
        weights: Param,
        store: Store,
    },
    PointwiseInputGradient {
        gradient: Gradient,
        weights: Param,
        store: Store,
    },
    /// With `bias`, the bias's gradient is written as one more row of `output`.
    PointwiseWeightGradient {
        input: View,
        gradient: Gradient,
        output: Param,
        bias: bool,
    },
    /// Weights are `[row][column][channel]`. An input of one channel feeds every output channel,
    /// which makes this the stem too.
    Depthwise {
        input: View,
        weights: Param,
        window: Window,
        store: Store,
    },
    /// Both gradients in one pass. `store.through`, if any, is `input`.
    DepthwiseGradients {
        input: View,
        gradient: Gradient,
        weights: Param,
        window: Window,
        output: Param,
        store: Option<Store>,
    },
    /// `(input + spread / pixels) * dropout`, where `spread` has one pixel a sample.
    Map {
        input: Option<View>,
        spread: Option<Tensor>,
        dropout: Option<Dropout>,
        store: Store,
    },
    /// The mean over each sample's pixels.
    Pool {
        input: View,
        output: Tensor,
    },
    /// The gradient of `input`'s gate logits, from the gradient of the gated view.
    GateGradient {
        input: View,
        gradient: Tensor,
        output: Tensor,
    },
    /// A kernel that makes each sample's row of `output` from its rows of `input` and `other`, of
    /// which the first `len` numbers count. A loss also writes (loss, 1, 0, 0) to `losses`, and its
    /// `output` is the gradient of the batch's mean loss.
    Rowwise {
        kernel: &'static Rowwise,
        input: Tensor,
        other: Option<Tensor>,
        len: usize,
        output: Tensor,
        losses: Option<Tensor>,
    },
    /// Adds every sample of `input` to `total`.
    Accumulate {
        input: Tensor,
        total: Param,
    },
    /// Adam with L2 weight decay on the first `trained` weights, then the target's moving average
    /// over all of them. `moments` holds the first and the second; `step` an [`super::AdamStep`].
    Adam {
        weights: ParamBuffer,
        trained: usize,
        moments: [ParamBuffer; 2],
        target: Option<ParamBuffer>,
        step: ParamBuffer,
    },
    /// `global = α * global + (1 - α) * update`, with α the first number of `alpha`.
    Mix {
        global: ParamBuffer,
        update: ParamBuffer,
        alpha: ParamBuffer,
    },
    ControlVariates(ControlVariates),
    /// Packed bytes of a sequence to amplitudes of 0..1, augmented by each sample's [`super::AugmentParams`].
    AugmentSequence {
        levels: Tensor,
        draws: Tensor,
        output: Tensor,
    },
    /// The same augmentations, as they show in a pattern. The pulses of `background` are added
    /// as they are.
    AugmentPattern {
        pattern: Tensor,
        draws: Tensor,
        background: Option<Tensor>,
        output: Tensor,
    },
}
