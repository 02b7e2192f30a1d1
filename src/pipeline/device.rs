//! The choice of device.

use super::integrated::beats_cpu;
use crate::error::{Error, Result};
use crate::kernels::{
    Adapter, Cpu, DeviceError, Executor, Gpu, GpuOptions, Precision, Tuning, best_gpu, find_adapter,
};

/// Where the network runs.
pub struct Device {
    executor: Box<dyn Executor>,
    adapter: Option<Adapter>,
    /// A GPU that nobody asked for by name.
    automatic: bool,
    passed_over: Option<DeviceError>,
}

impl Device {
    /// The best real GPU, or else the CPU.
    pub fn best() -> Result<Self> {
        Self::open("auto", Self::default_options())
    }

    /// The CPU, on rayon's current thread pool.
    pub fn cpu() -> Self {
        Cpu.into()
    }

    /// The best adapter, software drivers included, or the best whose name contains `name`.
    pub fn gpu(name: Option<&str>) -> Result<Self> {
        Ok(Self::on(find_adapter(name)?, Self::default_options())?)
    }

    /// `choice` is `auto`, `cpu`, `gpu`, or part of an adapter's name, in any letter case.
    ///
    /// `auto` takes the best real GPU. It takes the CPU if there is none, if that GPU is integrated
    /// and slower, or if it does not open: see [`Self::passed_over`].
    pub fn open(choice: &str, options: GpuOptions) -> Result<Self> {
        let choice = choice.to_lowercase();
        Ok(match (choice.as_str(), (choice == "auto").then(best_gpu).flatten()) {
            (_, Some(adapter)) => Self::or_cpu(adapter, options),
            ("auto" | "cpu", _) if options.precision == Precision::F16 => {
                Err(DeviceError::NoHalves("the CPU executor".into()))?
            }
            ("auto" | "cpu", _) => Self::cpu(),
            (name, _) => {
                Self::on(find_adapter(Some(name).filter(|&name| name != "gpu"))?, options)?
            }
        })
    }

    /// Tuning where a job repays it, kept in the user's cache folder.
    pub fn default_options() -> GpuOptions {
        GpuOptions { tuning: Tuning::Auto, cache: crate::cache::folder(), ..GpuOptions::default() }
    }

    fn on(adapter: &Adapter, options: GpuOptions) -> Result<Self, DeviceError> {
        Ok(Self { adapter: Some(adapter.clone()), ..Gpu::open(adapter, options)?.into() })
    }

    fn or_cpu(adapter: &Adapter, options: GpuOptions) -> Self {
        let cpu = |error| Self { passed_over: Some(error), ..Self::cpu() };
        // Only a GPU has f16.
        let (races, cache) =
            (adapter.is_integrated() && options.precision == Precision::F32, options.cache.clone());
        let gpu = match Self::on(adapter, options) {
            Ok(gpu) => gpu.automatic(),
            Err(error) => return cpu(error),
        };
        match races.then(|| beats_cpu(gpu.executor(), cache.as_deref())) {
            Some(Ok(false)) => Self::cpu(),
            Some(Err(Error::Device(error))) => cpu(error),
            _ => gpu,
        }
    }

    /// Lets a job go on with the CPU if this device fails before training starts.
    pub fn automatic(self) -> Self {
        Self { automatic: true, ..self }
    }

    /// Where a job goes on if this device fails before training starts.
    pub fn fallback(&self) -> Option<Self> {
        self.automatic.then(Self::cpu)
    }

    /// Why `auto` took the CPU although there is a GPU.
    pub fn passed_over(&self) -> Option<&DeviceError> {
        self.passed_over.as_ref()
    }

    /// None for the CPU.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.adapter.as_ref()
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
        Self { executor: Box::new(executor), adapter: None, automatic: false, passed_over: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_that_does_not_open_gives_way_to_the_cpu() {
        let limits = Some(wgpu::Limits { max_bind_groups: u32::MAX, ..Default::default() });
        let device = Device::or_cpu(
            find_adapter(None).unwrap(),
            GpuOptions { limits, ..GpuOptions::default() },
        );
        assert_eq!(device.name(), Cpu.name());
        assert!(device.passed_over().unwrap().to_string().contains("max_bind_groups"));
    }
}
