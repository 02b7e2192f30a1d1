//! What a device must offer to run graphs.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::definition::Graph;
use super::tensor::Tensor;

/// Why a device could not do its work.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// No adapter matches the request.
    #[error(
        "found no {wanted}\nhint: install your GPU's driver or Mesa's lavapipe (Debian and Ubuntu: \
         mesa-vulkan-drivers), or use the CPU; `ssafl devices` lists the adapters"
    )]
    NoAdapter {
        /// What was asked for.
        wanted: String,
    },
    /// The adapter lacks something that every kernel needs.
    #[error("{0}\nhint: update its driver, or use another device")]
    Unsupported(String),
    /// f16 was asked of a device that lacks it.
    #[error("{0} cannot store f16\nhint: use the precision f32, or another device")]
    NoHalves(String),
    /// A kernel's results differ from the CPU's.
    #[error(
        "this device computes {0} wrongly\nhint: report this with the output of `ssafl selftest`; until then, use the CPU"
    )]
    WrongResults(String),
    /// An allocation failed.
    #[error(
        "the device is out of memory: {0}\n\
         hint: lower the batch size, close other programs that use it, or use another device"
    )]
    OutOfMemory(String),
    /// The work exceeds a limit of the device however it is split.
    #[error("too large for this device: {0}\nhint: use a smaller input or another device")]
    TooLarge(String),
    /// The graph's shapes or parameters do not go together.
    #[error(
        "the graph is not valid: {0}\nhint: channels come in fours, and a window has size 3 or 5 and stride 1 or 2"
    )]
    InvalidGraph(String),
    /// The device stopped, or dropped work.
    #[error("the device was lost: {0}\nhint: check the driver, then run the command again")]
    Lost(String),
    /// The driver or wgpu refused a call.
    #[error(
        "the device refused the work: {0}\nhint: report this with the output of `ssafl devices`"
    )]
    Refused(String),
}

/// Floats on a device. Clones share them.
#[derive(Clone)]
pub struct Array {
    pub len: usize,
    /// The executor's own handle.
    pub storage: Arc<dyn Any + Send + Sync>,
}

/// What a device has been asked for since it was opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub shaders: usize,
    pub dispatches: usize,
    pub uploads: usize,
    /// Those that made the host wait: not one that a later read has waited for already.
    pub reads: usize,
    pub waited: Duration,
}

/// A device. Calls take effect in order, but only reads wait for it, so an error may come from
/// an earlier call.
pub trait Executor {
    /// The device's name, for people.
    fn name(&self) -> String;
    /// Everything about the device that decides how sums are rounded.
    fn arithmetic(&self) -> String;
    /// The kernel variants chosen so far, in a form that [`Self::reuse`] takes.
    fn choices(&self) -> String {
        String::new()
    }
    /// Chooses as an earlier run did, where that ran on the same device.
    fn reuse(&self, _choices: &str) {}

    /// Says how many input values the programs that are compiled next will train on in all.
    fn expect_work(&self, _values: f64) {}
    /// None where the host does the work itself.
    fn counts(&self) -> Option<Counts> {
        None
    }

    fn zeros(&self, len: usize) -> Result<Array, DeviceError>;
    fn write(&self, array: &Array, offset: usize, values: &[f32]) -> Result<(), DeviceError>;
    fn read(&self, array: &Array) -> Result<Vec<f32>, DeviceError>;
    /// Copies all of `from` into `to`, from `offset` on.
    fn copy(&self, from: &Array, to: &Array, offset: usize) -> Result<(), DeviceError>;
    /// Lowers `graph` for batches of up to `capacity` samples, with an array for each parameter buffer.
    fn compile(
        &self,
        graph: &Graph,
        param_buffers: &[&Array],
        capacity: usize,
    ) -> Result<Box<dyn Program>, DeviceError>;

    fn upload(&self, values: &[f32]) -> Result<Array, DeviceError> {
        let array = self.zeros(values.len())?;
        self.write(&array, 0, values)?;
        Ok(array)
    }
}

/// Waits for values that were asked for earlier.
pub type PendingRead = Box<dyn FnOnce() -> Result<Vec<f32>, DeviceError>>;

/// A lowered graph with its memory.
pub trait Program: Any {
    /// Sets a port's samples from `first` on. Integers and bytes travel as their bits.
    fn write(&mut self, port: Tensor, first: usize, values: &[f32]) -> Result<(), DeviceError>;
    /// Sets a port's sample to the one at `offset` in an array of samples, just before the next run.
    fn gather(
        &mut self,
        port: Tensor,
        sample: usize,
        from: &Array,
        offset: usize,
    ) -> Result<(), DeviceError>;
    fn run(&mut self, samples: usize) -> Result<(), DeviceError>;
    /// The port's values as of now, however many runs are queued before they are waited for.
    fn read_later(&mut self, port: Tensor, samples: usize) -> Result<PendingRead, DeviceError>;
    fn read(&mut self, port: Tensor, samples: usize) -> Result<Vec<f32>, DeviceError> {
        self.read_later(port, samples)?()
    }
    /// Dispatches in a run of a full batch.
    fn dispatches(&self) -> usize;
    /// Device memory held, parameter buffers included.
    fn bytes(&self) -> u64;
}
