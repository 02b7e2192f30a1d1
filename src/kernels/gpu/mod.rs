//! The wgpu executor: lowers a graph to a flat list of fused dispatches and replays it.

pub mod adapter;
mod block;
pub mod ceilings;
pub mod chip;
mod depthwise;
pub mod device;
pub mod dispatch;
pub mod errors;
mod excite;
mod executor;
mod flat;
mod frozen;
#[cfg(windows)]
mod fxc;
mod gather;
mod map;
mod merge;
pub mod options;
pub mod pipelines;
pub mod planner;
mod pointwise;
pub mod program;
mod reduce;
mod rowwise;
pub mod shader;
pub mod target;
pub mod tuner;
