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

mod api;
mod cpu;
mod gpu;
mod graph;
mod mobilenet;
mod random;
mod selftest;

pub use api::*;
pub use cpu::*;
pub use gpu::*;
pub use graph::*;
pub use mobilenet::*;
pub use random::Random;
pub use selftest::*;
