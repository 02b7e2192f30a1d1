//! A step as data: tensors, flat parameter buffers of parameters and a list of ops, for an executor to lower
//! once and replay.

mod adam;
mod augment;
mod backward;
mod check;
mod definition;
mod describe;
mod executor;
mod forward;
mod host_memory;
mod memory_plan;
mod op;
mod options;
mod rowwise;
mod tensor;
mod uses;

pub use adam::*;
pub use augment::*;
pub use definition::Graph;
pub use executor::{Array, Counts, DeviceError, Executor, PendingRead, Program};
pub use forward::{Conv, ConvKind, Mode};
pub use host_memory::afford_on_host;
pub use memory_plan::MemoryPlan;
pub use op::*;
pub use options::*;
pub use rowwise::*;
pub use tensor::*;
