//! `--device`, `--precision` and `--tuning`.

use crate::kernels::{
    Adapter, Cpu, DeviceError, Executor, Gpu, GpuOptions, Precision, Tuner, Tuning, best_gpu,
    find_adapter,
};
use anyhow::{Context, Result};

#[derive(Clone, clap::Args)]
pub struct Device {
    /// auto (the best real GPU, else the CPU), cpu, gpu, or part of an adapter's name.
    #[arg(long = "device", id = "device", global = true, default_value = "auto")]
    pub choice: String,
    /// How a GPU stores feature maps; sums and weights are always f32.
    #[arg(long, global = true, default_value = "f32")]
    pub precision: Precision,
    /// How long a GPU measures its kernel variants when it first meets a network; the choice is cached.
    #[arg(long, global = true, default_value = "quick")]
    pub tuning: Tuning,
}

impl Device {
    /// With `choice` in place of `auto`.
    pub fn auto_as(&self, choice: &str) -> Self {
        let choice = if self.choice.eq_ignore_ascii_case("auto") { choice } else { &self.choice };
        Self { choice: choice.into(), ..self.clone() }
    }

    /// None means the CPU executor.
    pub fn adapter(&self) -> Result<Option<&'static Adapter>> {
        Ok(match self.choice.to_lowercase().as_str() {
            "cpu" => None,
            "auto" => best_gpu(),
            "gpu" => Some(find_adapter(None)?),
            _ => Some(find_adapter(Some(&self.choice))?),
        })
    }

    pub fn untuned_gpu(&self) -> Result<Gpu> {
        let adapter = self.adapter()?.context("this runs shaders\nhint: pass --device gpu")?;
        Ok(Gpu::open(adapter, GpuOptions { precision: self.precision, ..GpuOptions::default() })?)
    }

    /// Opens the chosen adapter and says which it is.
    pub fn gpu(&self) -> Result<Gpu> {
        let gpu = self.untuned_gpu()?;
        let software = if gpu.adapter().is_software() { ", a software driver" } else { "" };
        eprintln!("device: {} on {}{software}", gpu.name(), gpu.adapter().backend());
        let announce = || eprintln!("measuring kernel variants, once for this device and network");
        Ok(gpu.choosing(Tuner::cached(self.tuning, announce)))
    }
}

/// Opens the chosen device and says which it is.
pub fn open(device: &Device) -> Result<crate::pipeline::Device> {
    if device.adapter()?.is_some() {
        return Ok(device.gpu()?.into());
    }
    if device.precision == Precision::F16 {
        return Err(DeviceError::NoHalves("the CPU executor".into()).into());
    }
    eprintln!("device: {}", Cpu.name());
    Ok(Cpu.into())
}

/// As [`open`], but `auto` takes the CPU for a job that it ends before a GPU would have started.
/// `cells` counts the network's input over all recordings.
pub fn open_for(device: &Device, cells: usize) -> Result<crate::pipeline::Device> {
    const SMALL_JOB: usize = 8 << 20;
    let small = cells < SMALL_JOB && device.precision == Precision::F32;
    open(&device.auto_as(if small { "cpu" } else { "auto" }))
}
