//! The wgpu executor: lowers a graph to a flat list of fused dispatches and replays it.

mod adapter;
mod ceilings;
mod device;
pub(super) mod dispatch;
mod gather;
pub(super) mod lower;
pub(super) mod pipelines;
pub(super) mod plan;
mod program;
mod shader;
mod specialise;
mod stopwatch;
pub(super) mod target;
#[cfg(feature = "pipeline")]
mod tuner;
pub(super) mod variants;

pub use adapter::{Adapter, adapters, best_gpu, find_adapter};
pub use ceilings::Ceilings;
pub use device::{Chooser, Gpu, GpuOptions};
pub use dispatch::Cost;
pub use plan::{LOOP_BUDGET, Plan, SUBMISSION_WORK};
pub use program::GpuProgram;
pub use stopwatch::Time;
pub use target::{KernelFamily, Matrices, Precision, Target};
#[cfg(feature = "pipeline")]
pub use tuner::{Step, Trial, Tuner, Tuning, tolerance};
pub use variants::{Choices, Menu, Variant};
