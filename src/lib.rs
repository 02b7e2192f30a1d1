//! Self-supervised asynchronous federated learning for diagnosing partial discharge, on
//! hand-written WGSL kernels.
//!
//! [`kernels`] runs single kernels in your own wgpu program. `pipeline`, a default feature, loads
//! recordings, trains and diagnoses. The hidden modules serve the `ssafl` binary and the tests, and
//! may change in any release.

pub use wgpu;

pub mod kernels;

#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod bench;
#[cfg(feature = "pipeline")]
mod cache;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod compare;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod data;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod diagnose;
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
pub mod pipeline;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod run;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod train;
#[cfg(feature = "pipeline")]
#[doc(hidden)]
pub mod watcher;
#[cfg(feature = "pipeline")]
pub mod weights;
