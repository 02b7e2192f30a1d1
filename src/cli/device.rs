//! `--device`, `--precision`, `--kernel-family` and `--tuning`.

use anyhow::{Result, anyhow, ensure};

use crate::kernels::{
    Adapter, DeviceError, Gpu, GpuOptions, KernelFamily, Precision, Tuning, find_adapter,
};
use crate::pipeline::{self, Error};

#[derive(Clone, clap::Args)]
pub struct Device {
    /// auto (the best real GPU, else the CPU), cpu, gpu, or part of an adapter's name.
    #[arg(long = "device", id = "device", global = true, default_value = "auto")]
    pub choice: String,
    /// How a GPU stores feature maps; sums and weights are always f32.
    #[arg(long, global = true, default_value = "f32")]
    pub precision: Precision,
    /// Which shaders an adapter gets: those for GPUs, or those for software drivers.
    #[arg(
        long,
        global = true,
        default_value = "auto",
        hide_possible_values = true,
        value_name = "auto|gpu|software"
    )]
    pub kernel_family: KernelFamily,
    /// How long a GPU measures its kernel variants when it first meets a network; the choice is cached.
    #[arg(long, global = true, default_value = "auto")]
    pub tuning: Tuning,
}

impl Device {
    /// With `choice` in place of `auto`.
    pub fn auto_as(&self, choice: &str) -> Self {
        let choice = if self.choice.eq_ignore_ascii_case("auto") { choice } else { &self.choice };
        Self { choice: choice.into(), ..self.clone() }
    }

    fn options(&self) -> GpuOptions {
        let Self { precision, kernel_family: family, tuning, .. } = *self;
        let announce = || log!("measuring kernel variants, once for this device and network");
        GpuOptions {
            precision,
            family,
            tuning,
            on_tuning: Some(announce),
            ..pipeline::Device::default_options()
        }
    }

    /// For a command that only runs shaders.
    pub fn gpu(&self) -> Result<Gpu> {
        let choice = self.auto_as("gpu").choice.to_lowercase();
        ensure!(choice != "cpu", "this command runs shaders\nhint: pass --device gpu");
        let adapter = find_adapter(Some(&*choice).filter(|&name| name != "gpu"))?;
        Ok(Gpu::open(adapter, self.options()).inspect(|_| announce(adapter))?)
    }
}

fn announce(adapter: &Adapter) {
    let software = if adapter.is_software() { ", a software driver" } else { "" };
    log!("device: {} on {}{software}", adapter.name(), adapter.backend());
}

/// Opens the chosen device and says which it is.
pub fn open(device: &Device) -> Result<pipeline::Device> {
    let opened =
        pipeline::Device::open(&device.choice, device.options()).map_err(|error| match error {
            Error::Device(DeviceError::NoAdapter { .. }) => {
                anyhow!("{error}, and --device cpu needs none")
            }
            other => other.into(),
        })?;
    if let Some(error) = opened.passed_over() {
        log!("warning: going on with the CPU, because {error}");
    }
    match opened.adapter() {
        Some(adapter) => announce(adapter),
        None => log!("device: {}", opened.name()),
    }
    Ok(opened)
}

/// As [`open`], but `auto` takes the CPU for a job that it ends before a GPU would have started.
/// `cells` counts the network's input over all recordings.
pub fn open_for(device: &Device, cells: usize) -> Result<pipeline::Device> {
    const SMALL_JOB: usize = 8 << 20;
    let small = cells < SMALL_JOB && device.precision == Precision::F32;
    open(&device.auto_as(if small { "cpu" } else { "auto" }))
}
