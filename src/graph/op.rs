//! The ops. Normalisation, activation, gating and residuals are options of an op's loads and
//! stores, so fusion needs no pattern matching and every executor gets it.

use super::{Bank, Param, Tensor};

/// Batch norm's ε and momentum, as in timm's MobileNetV3.
pub const NORM_EPSILON: f32 = 1e-5;
pub const NORM_MOMENTUM: f32 = 0.1;

/// Adam's β1, β2 and ε, as in PyTorch.
pub const ADAM_BETAS: [f64; 2] = [0.9, 0.999];
pub const ADAM_EPSILON: f32 = 1e-8;

/// A pattern counts pulses per this many cycles, and reaches 1 at one pulse a cycle.
pub const PATTERN_CYCLES: f32 = 3600.0;

/// The amplitude levels of a sequence.
pub const LEVELS: usize = 256;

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
    pub bank: Bank,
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

/// A scale and shift for each channel, from the bank that holds the op's weights.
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
    /// Whether a batch norm must sum over every sample before the output can be used.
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

/// One sample's draw of the augmentations, as the augmentation ops read it.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Draw {
    /// The circular phase shift, in columns.
    pub shift: u32,
    /// The amplitude factor; results are capped at full scale.
    pub scale: f32,
    /// Where the zeroed cycles start and how many they are, as shares of the recording.
    pub crop_start: f32,
    pub crop_share: f32,
    /// σ of both the added and the multiplied Gaussian noise, on amplitudes of 0..1.
    pub noise: f32,
    pub seed: u32,
    /// 1 reverses the phase before the shift. This and the rest apply to patterns alone.
    pub mirror: u32,
    /// What each pulse counts for.
    pub weight: f32,
    /// The rows below this one end up empty, as under a detector's threshold.
    pub lowest_row: u32,
}

impl Draw {
    pub const WORDS: usize = size_of::<Self>() / 4;
    pub const NONE: Self = Self {
        shift: 0,
        scale: 1.0,
        crop_start: 0.0,
        crop_share: 0.0,
        noise: 0.0,
        seed: 0,
        mirror: 0,
        weight: 1.0,
        lowest_row: 0,
    };
}

/// Adam's numbers for one step, computed on the host.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct AdamStep {
    /// η / (1 - β1^t)
    pub rate: f32,
    /// 1 / sqrt(1 - β2^t)
    pub correction: f32,
    pub weight_decay: f32,
    /// 1 - τ
    pub target_rate: f32,
}

impl AdamStep {
    pub const WORDS: usize = size_of::<Self>() / 4;

    /// `step` counts from 1.
    pub fn new(step: u64, rate: f64, weight_decay: f64, tau: f64) -> Self {
        let [first, second] = ADAM_BETAS.map(|beta| 1.0 - beta.powf(step as f64));
        Self {
            rate: (rate / first) as f32,
            correction: second.sqrt().recip() as f32,
            weight_decay: weight_decay as f32,
            target_rate: (1.0 - tau) as f32,
        }
    }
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
    /// Scales each sample to length 1.
    Normalize {
        input: Tensor,
        output: Tensor,
    },
    NormalizeGradient {
        input: Tensor,
        gradient: Tensor,
        output: Tensor,
    },
    /// Over the first `classes` channels; the padding after them becomes 0.
    Softmax {
        logits: Tensor,
        classes: usize,
        output: Tensor,
    },
    /// `losses` gets (loss, 1, 0, 0) for each sample; `gradient` is that of the batch's mean loss.
    CrossEntropy {
        logits: Tensor,
        classes: usize,
        targets: Tensor,
        losses: Tensor,
        gradient: Tensor,
    },
    /// The squared distance from each sample of `online` to the other one of its pair in `target`.
    /// `losses` and `gradient` as for cross-entropy.
    CrossedMse {
        online: Tensor,
        target: Tensor,
        losses: Tensor,
        gradient: Tensor,
    },
    /// Adds every sample of `input` to `total`.
    Accumulate {
        input: Tensor,
        total: Param,
    },
    /// Adam with L2 weight decay on the first `trained` weights, then the target's moving average
    /// over all of them. `moments` holds the first and the second; `step` an [`AdamStep`].
    Adam {
        weights: Bank,
        trained: usize,
        moments: [Bank; 2],
        target: Option<Bank>,
        step: Bank,
    },
    /// `global = α * global + (1 - α) * update`, with α the first number of `alpha`.
    Mix {
        global: Bank,
        update: Bank,
        alpha: Bank,
    },
    /// Packed bytes of a sequence to amplitudes of 0..1, augmented by each sample's [`Draw`].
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
