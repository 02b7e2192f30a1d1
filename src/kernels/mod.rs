//! The kernels, for other wgpu programs: on your device, at offsets in your buffers, in your pass.
//!
//! Describe a [`Network`] or take [`Network::mobilenet`], and give its graph to
//! [`Kernels::compile`]; `examples/mobilenet.rs` is a whole program. [`Kernels`] also has a short
//! call for each single kernel, as below. [`Graph`] is the level beneath both, and an [`Executor`]
//! ([`Gpu`] or [`Cpu`]) runs it on memory of its own.
//!
//! [`Kernels::new`] never submits or polls, and needs no optional feature and no more than WebGPU's
//! default limits. Tensors are NHWC. Each slice needs `STORAGE` usage and an offset at the device's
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

mod api;
mod cpu;
mod gpu;
mod graph;
mod mobilenet;
mod random;
mod selftest;

pub use api::{Adam, Backward, Convolution, Filter, Kernel, KernelError, Kernels, Loss, Operand};
pub use cpu::*;
pub use gpu::adapter::{Adapter, adapters, best_gpu, find_adapter};
pub use gpu::ceilings::Ceilings;
pub use gpu::chip::Chip;
pub use gpu::device::Gpu;
pub use gpu::device::timer::Time;
pub use gpu::dispatch::{Cost, Dispatch};
pub use gpu::options::{GpuOptions, Tuning};
pub use gpu::planner::candidates::Candidates;
pub use gpu::planner::plan::{LOOP_BUDGET, Plan, SUBMISSION_WORK};
pub use gpu::planner::variant::{Choices, Variant};
pub use gpu::program::GpuProgram;
pub use gpu::shader::Shader;
pub use gpu::target::{KernelFamily, Matrices, Precision, Target};
pub use gpu::tuner::trial::{Subgraph, Trial, tolerance};
pub use graph::*;
pub use mobilenet::*;
pub use random::Random;
pub use selftest::*;
