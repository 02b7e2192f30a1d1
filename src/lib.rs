//! Self-supervised asynchronous federated learning for diagnosing partial discharge, on
//! hand-written WGSL kernels.
//!
//! [`kernels`] runs single kernels in your own wgpu program. `pipeline`, a default feature, loads
//! recordings, trains and diagnoses. The hidden modules serve the `ssafl` binary and the tests, and
//! may change in any release.

pub use gpu::{kernels, wgpu};

#[doc(hidden)]
pub mod cases;
#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod random;

#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod bench;
#[cfg(feature = "pipeline")]
mod cache;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod compare;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod data;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod error;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod export;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod federation;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod files;
#[cfg(feature = "fleet")]
#[doc(hidden)]
pub mod fleet;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod json;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod model;
#[cfg(feature = "pipeline")]
pub mod pipeline;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod train;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod tuner;
