//! Graphs and single kernels on the caller's device and buffers.

#![warn(missing_docs)]

mod activation;
mod compile;
mod convolution;
mod loss;
mod operands;
mod update;

pub use compile::{Kernel, Kernels};
pub use convolution::{Backward, Convolution, Filter};
pub use loss::Loss;
pub use operands::{KernelError, Operand};
pub use update::Adam;
