//! Measures the kernels and the network, and checks the kernels, on the user's own device.

mod kernels;
mod model;
mod plot;
mod profile;
mod selftest;

pub use kernels::{KernelTime, kernels};
pub use model::{Job, Throughput, Workload, model};
pub use plot::roofline;
pub use profile::{Profile, StepTime};
pub use selftest::{Check, kinds, selftest};
