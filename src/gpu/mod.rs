//! The wgpu executor: lowers a graph to a flat list of fused dispatches and replays it.

mod adapter;
mod device;
mod dispatch;
pub mod kernels;
mod lower;
mod pipelines;
mod plan;
mod program;
mod shader;
mod specialise;
mod tuning;

pub use adapter::{Adapter, adapters, best_real, choose};
pub use device::{Gpu, Options};
pub use plan::{LOOP_BUDGET, Plan, SUBMISSION_WORK};
pub use tuning::Tuning;
pub use wgpu;
