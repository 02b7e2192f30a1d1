//! Depthwise and pointwise convolutions, forward and backward.

use wgpu::BufferSlice;

use super::compile::{Kernel, Kernels};
use super::operands::{KernelError, Operand};
use crate::kernels::graph::{
    Activation, Affine, Conv, ConvKind, Gradient, Graph, Mode, Op, ParamBuffer, Shape, Tensor,
    Window,
};

const INPUT: Tensor = Tensor(0);
const OUTPUT: Tensor = Tensor(1);
const INPUT_GRADIENT: Tensor = Tensor(2);
const WEIGHTS: ParamBuffer = ParamBuffer(0);
const WEIGHT_GRADIENT: ParamBuffer = ParamBuffer(1);

/// What a convolution slides over its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// One filter for each channel, padded with `size / 2` zeros.
    /// The weights are `[row][column][channel]`.
    Depthwise {
        /// 3 or 5.
        size: usize,
        /// 1 or 2. The output's sides are the input's divided by this, rounded up.
        stride: usize,
    },
    /// A 1×1 convolution. The weights are `[input channel][output channel]`.
    Pointwise {
        /// Output channels, a multiple of four.
        outputs: usize,
    },
}

/// `activation(convolve(input) + bias)`, on f32 tensors in NHWC order.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    /// Samples, height, width and channels of the input. Channels are a multiple of four.
    pub input: [usize; 4],
    /// The kind and size of the weights.
    pub filter: Filter,
    /// Whether a bias for each output channel follows the weights in their buffer.
    pub bias: bool,
    /// Applied as the output is stored.
    pub activation: Activation,
}

/// The buffers of a convolution's backward pass. A gradient has the layout of what it belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Backward<'a> {
    /// As in the forward pass.
    pub input: BufferSlice<'a>,
    /// As in the forward pass.
    pub weights: BufferSlice<'a>,
    /// Read.
    pub output_gradient: BufferSlice<'a>,
    /// Overwritten.
    pub input_gradient: BufferSlice<'a>,
    /// Overwritten, with the bias's gradient if the layer has a bias.
    pub weight_gradient: BufferSlice<'a>,
    /// [`Kernels::scratch_bytes`] of working space, in a buffer of its own. Kernels may share it.
    pub scratch: BufferSlice<'a>,
}

impl Kernels {
    /// A convolution that overwrites `output`.
    pub fn convolution(
        &self,
        layer: &Convolution,
        input: BufferSlice,
        weights: BufferSlice,
        output: BufferSlice,
    ) -> Result<Kernel, KernelError> {
        let operands = [
            INPUT.bind(input).named("input"),
            WEIGHTS.bind(weights).named("weights"),
            OUTPUT.bind(output).named("output"),
        ];
        self.compile(&layer.forward()?, layer.input[0], &operands)
    }

    /// The gradients of a convolution's input and weights, summed in a fixed order.
    ///
    /// The layer has no activation, as its slope needs what a fused one never stores: run
    /// [`Self::activation`] and [`Self::activation_backward`] beside it. A depthwise layer has no bias.
    pub fn convolution_backward(
        &self,
        layer: &Convolution,
        buffers: Backward,
    ) -> Result<Kernel, KernelError> {
        let operands = [
            INPUT.bind(buffers.input).named("input"),
            WEIGHTS.bind(buffers.weights).named("weights"),
            OUTPUT.bind(buffers.output_gradient).named("output_gradient"),
            INPUT_GRADIENT.bind(buffers.input_gradient).named("input_gradient"),
            WEIGHT_GRADIENT.bind(buffers.weight_gradient).named("weight_gradient"),
            Operand::scratch(buffers.scratch),
        ];
        self.compile(&layer.backward()?, layer.input[0], &operands)
    }

    /// The size of [`Backward::scratch`] on this device.
    pub fn scratch_bytes(&self, layer: &Convolution) -> Result<u64, KernelError> {
        Ok(self.plan(&layer.backward()?, layer.input[0])?.scratch_bytes() as u64)
    }
}

impl Convolution {
    fn forward(&self) -> Result<Graph, KernelError> {
        let [_, height, width, inputs] = self.input;
        let (filter, channels, rows) = match self.filter {
            Filter::Depthwise { size: size @ (3 | 5), stride: stride @ (1 | 2) } => {
                (ConvKind::Depthwise(Window { size, stride }), inputs, size * size)
            }
            Filter::Depthwise { .. } => {
                return Err(KernelError::Shape(
                    "a depthwise filter has size 3 or 5 and stride 1 or 2",
                ));
            }
            Filter::Pointwise { outputs } => (ConvKind::Pointwise, outputs, inputs),
        };
        if self.input.contains(&0) || channels == 0 || inputs % 4 != 0 || channels % 4 != 0 {
            return Err(KernelError::Shape(
                "sizes are at least 1, and channels are multiples of four",
            ));
        }
        let largest =
            [Shape::new(height, width, inputs.max(channels)), Shape::new(rows, 1, channels)];
        if !largest.iter().all(Shape::is_valid) {
            return Err(KernelError::Shape("a sample or the weights have 2^30 values or more"));
        }
        let mut graph = Graph::default();
        let param_buffer = graph.param_buffer((rows + usize::from(self.bias)) * channels);
        let affine =
            if self.bias { Affine::Bias(param_buffer.at(rows * channels)) } else { Affine::None };
        let input = graph.tensor(Shape::new(height, width, inputs));
        let (weights, activation) = (param_buffer.at(0), self.activation);
        let conv = Conv { filter, channels, weights, affine, activation, residual: None };
        graph.conv(input.into(), conv, Mode::Fixed);
        Ok(graph)
    }

    /// The forward graph's tensors and parameter buffers, with the output standing for its gradient.
    fn backward(&self) -> Result<Graph, KernelError> {
        let mut graph = self.forward()?;
        if self.activation != Activation::Identity {
            return Err(KernelError::Shape("the backward pass takes no fused activation"));
        }
        let (input, gradient) = (INPUT.into(), Gradient { tensor: OUTPUT, normed: None });
        let (weights, output) =
            (WEIGHTS.at(0), graph.param_buffer(graph.param_buffers[WEIGHTS.0]).at(0));
        let store = graph.like(INPUT).into();
        graph.ops = match graph.ops[0] {
            Op::Depthwise { .. } if self.bias => {
                return Err(KernelError::Shape("the depthwise backward pass takes no bias"));
            }
            Op::Depthwise { window, .. } => {
                let store = Some(store);
                vec![Op::DepthwiseGradients { input, gradient, weights, window, output, store }]
            }
            _ => vec![
                Op::PointwiseWeightGradient { input, gradient, output, bias: self.bias },
                Op::PointwiseInputGradient { gradient, weights, store },
            ],
        };
        Ok(graph)
    }
}
