//! Kernels on the caller's device and buffers.

mod activation;
mod convolution;
mod loss;
mod operands;
mod update;

pub use convolution::{Backward, Convolution, Filter};
pub use loss::Loss;
pub use update::Adam;

use crate::kernels::gpu::pipelines::{Bound, Pipelines};
use crate::kernels::gpu::target::Target;
use crate::kernels::graph::{Activation, AdamStep, DeviceError};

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
