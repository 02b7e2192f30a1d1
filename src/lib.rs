//! Self-supervised asynchronous federated learning for diagnosing partial discharge, on
//! hand-written WGSL kernels.
//!
//! [`kernels`] runs in your own wgpu program, and is all that builds without the default features.
//! `pipeline` loads recordings, trains and diagnoses.

#![warn(missing_docs, unnameable_types)]
// Some of the application is reached only from the command line or a fleet.
#![cfg_attr(
    all(feature = "pipeline", not(all(feature = "cli", feature = "fleet"))),
    allow(dead_code, unused_imports)
)]

pub use wgpu;

#[allow(missing_docs, unnameable_types)]
pub mod kernels;

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "fleet")]
pub mod fleet;

#[cfg(feature = "pipeline")]
#[allow(missing_docs, unnameable_types)]
pub mod bench;
#[cfg(feature = "pipeline")]
pub mod compare;
#[cfg(feature = "pipeline")]
pub mod data;
#[cfg(feature = "pipeline")]
pub mod pipeline;
#[cfg(feature = "pipeline")]
pub mod weights;

#[cfg(feature = "pipeline")]
mod builtin;
#[cfg(feature = "pipeline")]
mod cache;
#[cfg(feature = "pipeline")]
mod diagnose;
#[cfg(feature = "pipeline")]
mod error;
#[cfg(feature = "pipeline")]
mod export;
#[cfg(feature = "pipeline")]
mod federation;
#[cfg(feature = "pipeline")]
mod files;
#[cfg(feature = "pipeline")]
mod json;
#[cfg(feature = "pipeline")]
mod lock;
#[cfg(feature = "pipeline")]
mod report;
#[cfg(feature = "pipeline")]
mod run;
#[cfg(feature = "pipeline")]
mod train;
#[cfg(feature = "pipeline")]
mod vectors;
#[cfg(feature = "pipeline")]
mod watch;
#[cfg(feature = "pipeline")]
mod watcher;
