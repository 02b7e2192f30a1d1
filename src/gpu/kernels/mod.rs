//! The kernels, for other wgpu programs: on your device, at offsets in your buffers, in your pass.
//!
//! Nothing here submits or polls, or needs an optional feature or more than WebGPU's default
//! limits. All numbers are f32. Each slice needs `STORAGE` usage and an offset at the device's
//! storage alignment. wgpu tracks whole buffers, so what a kernel writes must lie in another buffer
//! than what it only reads.
//!
//! ```
//! use ssafl::kernels::{Activation, Kernels};
//! use ssafl::wgpu::util::{BufferInitDescriptor, DeviceExt};
//! use ssafl::wgpu::{self, BufferUsages as Usage};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
//!     let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
//!     let contents = bytemuck::cast_slice(&[-4.0_f32, 0.0, 3.0, 5.0]);
//!     let buffer = |usage| device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
//!     let (input, output) = (buffer(Usage::STORAGE), buffer(Usage::STORAGE | Usage::COPY_SRC));
//!     let staging = buffer(Usage::MAP_READ | Usage::COPY_DST);
//!
//!     let kernels = Kernels::new(&device);
//!     let hard_swish = kernels.activation(Activation::HardSwish, 4, input.slice(..), output.slice(..))?;
//!
//!     let mut encoder = device.create_command_encoder(&Default::default());
//!     hard_swish.encode(&mut encoder.begin_compute_pass(&Default::default()));
//!     encoder.copy_buffer_to_buffer(&output, 0, &staging, 0, None);
//!     encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
//!     queue.submit([encoder.finish()]);
//!     device.poll(wgpu::PollType::wait_indefinitely())?;
//!     let found: Vec<f32> = bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?);
//!     assert_eq!(found, [0.0, 0.0, 3.0, 5.0]);
//!     Ok(())
//! }
//! ```
#![warn(missing_docs)]

mod activation;
mod convolution;
mod loss;
mod operands;
mod update;

pub use convolution::{Backward, Convolution, Filter};
pub use loss::Loss;
pub use update::Adam;

use super::pipelines::{Bound, Pipelines};
use super::target::Target;
pub use crate::graph::{Activation, AdamStep, DeviceError};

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
        /// The name of the argument or field.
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
}
