//! The choice of device.

use crate::error::Result;
use crate::kernels::{
    Adapter, Cpu, Executor, Gpu, GpuOptions, Tuner, Tuning, best_gpu, find_adapter,
};

/// Where the network runs.
pub struct Device {
    executor: Box<dyn Executor>,
    /// A GPU that nobody asked for by name.
    automatic: bool,
}

impl Device {
    /// The best real GPU, or else the CPU.
    pub fn best() -> Result<Self> {
        best_gpu().map_or(Ok(Self::cpu()), |it| Self::on(it).map(Self::automatic))
    }

    /// The CPU, on rayon's current thread pool.
    pub fn cpu() -> Self {
        Cpu.into()
    }

    /// The best adapter, software drivers included, or the best whose name contains `name`.
    pub fn gpu(name: Option<&str>) -> Result<Self> {
        Self::on(find_adapter(name)?)
    }

    fn on(adapter: &Adapter) -> Result<Self> {
        let gpu = Gpu::open(adapter, GpuOptions::default())?;
        Ok(gpu.choosing(Tuner::cached(Tuning::default(), || {})).into())
    }

    /// Lets a job go on with the CPU if this device fails before training starts.
    pub fn automatic(self) -> Self {
        Self { automatic: true, ..self }
    }

    /// Where a job goes on if this device fails before training starts.
    pub fn fallback(&self) -> Option<Self> {
        self.automatic.then(Self::cpu)
    }

    /// What runs graphs there.
    pub fn executor(&self) -> &dyn Executor {
        &*self.executor
    }

    /// For people.
    pub fn name(&self) -> String {
        self.executor.name()
    }
}

impl<E: Executor + 'static> From<E> for Device {
    fn from(executor: E) -> Self {
        Self { executor: Box::new(executor), automatic: false }
    }
}
