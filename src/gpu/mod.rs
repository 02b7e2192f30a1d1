//! The wgpu executor: lowers a graph to a flat list of fused dispatches and replays it.

mod adapter;
mod ceilings;
mod device;
mod dispatch;
mod gather;
pub mod kernels;
mod lower;
mod pipelines;
mod plan;
mod program;
mod shader;
mod specialise;
mod stopwatch;
mod target;
mod variants;

pub use adapter::{Adapter, adapters, best_real, choose};
pub use ceilings::Ceilings;
pub use device::{Chooser, Gpu, Options};
pub use dispatch::Cost;
pub use plan::{LOOP_BUDGET, Plan, SUBMISSION_WORK};
pub use program::GpuProgram;
pub use stopwatch::Time;
pub use target::{Matrices, Precision, Target, Tuning};
pub use variants::{Choices, Menu, Variant};
pub use wgpu;
