//! Normalisation, activation, gating and residuals are options of an op's loads and stores, so
//! fusion needs no pattern matching and every executor gets it.

use super::tensor::{Param, ParamBuffer, Tensor};

/// Batch norm's ε and momentum, as in timm's MobileNetV3.
pub const NORM_EPSILON: f32 = 1e-5;
pub const NORM_MOMENTUM: f32 = 0.1;

/// An element-wise function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    /// `z`
    #[default]
    Identity,
    /// `max(z, 0)`
    Relu,
    /// `z * clamp(z / 6 + 1/2, 0, 1)`
    HardSwish,
    /// `clamp(z / 6 + 1/2, 0, 1)`
    HardSigmoid,
}

/// Where a batch norm's parameters lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Norm {
    pub param_buffer: ParamBuffer,
    /// γ for every channel, then β.
    pub affine: usize,
    /// The running mean of every channel, then the running variance.
    pub running: usize,
}

/// A tensor as an op loads it: `activation(norm(tensor)) * hard_sigmoid(gate)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub tensor: Tensor,
    /// Uses the batch's statistics, which the tensor's producer gathered.
    pub norm: Option<Norm>,
    pub activation: Activation,
    /// One logit for each sample and channel.
    pub gate: Option<Tensor>,
}

impl View {
    pub fn is_plain(&self) -> bool {
        *self == self.tensor.into()
    }
}

impl From<Tensor> for View {
    fn from(tensor: Tensor) -> Self {
        Self { tensor, norm: None, activation: Activation::Identity, gate: None }
    }
}

/// The gradient of a convolution's output, as an op loads it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gradient {
    pub tensor: Tensor,
    /// The convolution's output, if a batch norm followed. `tensor` is then the gradient of the
    /// norm's result, and the load takes it back through the norm.
    pub normed: Option<Tensor>,
}

/// A scale and shift for each channel, from the parameter buffer that holds the op's weights.
#[derive(Clone, Copy, Debug, Default)]
pub enum Affine {
    #[default]
    None,
    Bias(Param),
    /// Batch norm with its running statistics.
    Folded(Norm),
}

/// What becomes of an op's result: `(activation(affine(result)) + add) * slope(through)`.
#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub output: Tensor,
    pub affine: Affine,
    pub activation: Activation,
    pub add: Option<Tensor>,
    /// Gathers the output's batch statistics for this norm and updates its running ones.
    pub statistics: Option<Norm>,
    /// The result is the gradient of this ungated view: take it back through the activation and
    /// write the gradients of the norm's γ and β.
    pub through: Option<View>,
}

impl Store {
    /// Whether the store takes part in a batch norm, which needs sums over every sample unless it is
    /// frozen.
    pub fn needs_whole_batch(&self) -> bool {
        self.statistics.is_some() || self.through.is_some_and(|view| view.norm.is_some())
    }
}

impl From<Tensor> for Store {
    fn from(output: Tensor) -> Self {
        Self {
            output,
            affine: Affine::None,
            activation: Activation::Identity,
            add: None,
            statistics: None,
            through: None,
        }
    }
}
