//! The kernels, for other wgpu programs: on your device, at offsets in your buffers, in your pass.
//!
//! Nothing here submits or polls, needs scratch memory, or needs an optional feature or more than
//! WebGPU's default limits. `examples/separable_block.rs` is a whole program.

use std::num::NonZero;

use super::dispatch::Resource;
use super::lower::{Lowering, Piece};
use super::pipelines::{Bound, Pipelines};
use super::plan::LOOP_BUDGET;
use super::target::Target;
use super::variants::Menu;
pub use crate::graph::Activation;
use crate::graph::{self, Affine, Conv, DeviceError, Graph, Mode, Shape, Window};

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

/// Why a kernel could not be prepared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KernelError {
    /// The kernels do not take this shape.
    #[error("unsupported shape: {0}")]
    Shape(&'static str),
    /// A buffer does not fit its role.
    #[error("the {role} buffer {cause}")]
    Buffer {
        /// `input`, `weights` or `output`.
        role: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// The device could not take the work.
    #[error(transparent)]
    Device(#[from] DeviceError),
}

/// Prepares kernels for one device, and keeps their compiled shaders.
pub struct Kernels {
    pipelines: Pipelines,
    target: Target,
    limits: wgpu::Limits,
}

/// A kernel bound to its buffers, to encode as often as you like.
#[derive(Debug)]
pub struct Kernel(Vec<Bound>);

impl Kernel {
    /// Records the kernel. It sets the pass's pipeline and bind group 0.
    pub fn encode(&self, pass: &mut wgpu::ComputePass) {
        self.0.iter().for_each(|dispatch| dispatch.encode(pass));
    }
}

impl Kernels {
    /// Compiles nothing yet.
    pub fn new(device: &wgpu::Device) -> Self {
        let target = Target::of(device, None);
        Self { pipelines: Pipelines::new(device), target, limits: device.limits() }
    }

    /// A convolution that overwrites `output`, which must lie in another buffer than the other two.
    /// Each slice needs `STORAGE` usage and an offset at the device's storage alignment.
    pub fn convolution(
        &self,
        layer: &Convolution,
        input: wgpu::BufferSlice,
        weights: wgpu::BufferSlice,
        output: wgpu::BufferSlice,
    ) -> Result<Kernel, KernelError> {
        let graph = layer.graph()?;
        let samples = layer.input[0];
        let floats = |tensor: usize| graph.shapes[tensor].words() * samples;
        if [&input, &weights].iter().any(|other| other.buffer() == output.buffer()) {
            let cause = "is also read by the kernel".into();
            return Err(KernelError::Buffer { role: "output", cause });
        }
        let tensors = [
            self.binding("input", &input, floats(0))?,
            self.binding("output", &output, floats(1))?,
        ];
        let weights = self.binding("weights", &weights, graph.banks[0])?;
        let mut lowering = Lowering::new(&graph, &self.target);
        let variant = Menu { graph: &graph, target: &self.target, samples }.unmeasured(0);
        lowering.lower(0, variant, Piece::whole(samples));
        if lowering.dispatches.iter().any(|dispatch| dispatch.loops > LOOP_BUDGET) {
            return Err(KernelError::Shape("too many input channels"));
        }
        Ok(Kernel(self.pipelines.bind(&lowering.dispatches, |resource| match resource {
            Resource::Tensor(tensor, _) => tensors[tensor.0].clone(),
            _ => weights.clone(),
        })?))
    }

    fn binding<'a>(
        &self,
        role: &'static str,
        slice: &wgpu::BufferSlice<'a>,
        floats: usize,
    ) -> Result<wgpu::BufferBinding<'a>, KernelError> {
        let (buffer, offset, bytes) = (slice.buffer(), slice.offset(), 4 * floats as u64);
        let alignment = u64::from(self.limits.min_storage_buffer_offset_alignment);
        let cause = if slice.size() < bytes {
            format!("has {} bytes but needs {bytes}", slice.size())
        } else if bytes > self.limits.max_storage_buffer_binding_size {
            format!("needs {bytes} bytes, more than the device can bind; pass fewer samples")
        } else if offset % alignment != 0 {
            format!("starts at {offset}, which is no multiple of {alignment}")
        } else if !buffer.usage().contains(wgpu::BufferUsages::STORAGE) {
            "lacks STORAGE usage".into()
        } else {
            return Ok(wgpu::BufferBinding { buffer, offset, size: NonZero::new(bytes) });
        };
        Err(KernelError::Buffer { role, cause })
    }
}

impl Convolution {
    fn graph(&self) -> Result<Graph, KernelError> {
        let [samples, height, width, inputs] = self.input;
        let (filter, channels, rows) = match self.filter {
            Filter::Depthwise { size: size @ (3 | 5), stride: stride @ (1 | 2) } => {
                (graph::Filter::Depthwise(Window { size, stride }), inputs, size * size)
            }
            Filter::Depthwise { .. } => {
                return Err(KernelError::Shape(
                    "a depthwise filter has size 3 or 5 and stride 1 or 2",
                ));
            }
            Filter::Pointwise { outputs } => (graph::Filter::Pointwise, outputs, inputs),
        };
        if self.input.contains(&0) || channels == 0 || inputs % 4 != 0 || channels % 4 != 0 {
            return Err(KernelError::Shape(
                "sizes are at least 1, and channels are multiples of four",
            ));
        }
        let indexable = |sizes: [usize; 4]| {
            sizes.into_iter().try_fold(1, usize::checked_mul).is_some_and(|floats| floats < 1 << 30)
        };
        if !indexable([samples, height, width, inputs.max(channels)])
            || !indexable([rows, channels, 1, 1])
        {
            return Err(KernelError::Shape("a tensor has 2^30 values or more"));
        }
        let mut graph = Graph::default();
        let bank = graph.bank((rows + usize::from(self.bias)) * channels);
        let affine = if self.bias { Affine::Bias(bank.at(rows * channels)) } else { Affine::None };
        let input = graph.tensor(Shape::new(height, width, inputs));
        let (weights, activation) = (bank.at(0), self.activation);
        let conv = Conv { filter, channels, weights, affine, activation, residual: None };
        graph.conv(input.into(), conv, Mode::Fixed);
        Ok(graph)
    }
}
