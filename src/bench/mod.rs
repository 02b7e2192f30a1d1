//! Measures the kernels and the network on the user's own device.

mod dump;
mod job;
mod kernels;
mod model;
mod plot;
mod profile;

pub use dump::dump;
pub use job::{DeviceUse, JobTime, job};
pub use kernels::{KernelTime, kernels};
pub use model::{Job, Throughput, Workload, model};
pub use plot::roofline;
pub use profile::{Profile, StepTime};
