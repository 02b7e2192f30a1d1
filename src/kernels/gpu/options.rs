//! How to use a device.

use std::path::PathBuf;

use wgpu::Features;

use super::target::{KernelFamily, Matrices, Precision};

/// How long the kernel variants of a new layer, input or batch size are measured for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Tuning {
    /// Not at all: the most fused kernels, with estimated tiles.
    #[default]
    None,
    /// As quick, but only for a training that is long enough to repay it.
    Auto,
    /// A few variants of each step, for some seconds.
    Quick,
    /// Many variants, for up to a few minutes.
    Thorough,
}

/// How to run on a GPU. The default is f32, untuned, and writes no file.
#[derive(Clone, Debug, Default)]
pub struct GpuOptions {
    /// How feature maps are stored.
    pub precision: Precision,
    /// Which family of shaders runs.
    pub family: KernelFamily,
    /// How long variants are measured for. The software family has only one of each kernel.
    pub tuning: Tuning,
    /// Called when a graph needs measurements.
    pub on_tuning: Option<fn()>,
    /// A folder that keeps the measurements, and on Direct3D 12 the shaders that FXC has compiled.
    pub cache: Option<PathBuf>,
    /// Limits in place of the adapter's, to run as a poorer device would.
    pub limits: Option<wgpu::Limits>,
    /// The optional features that may be used, if not all.
    pub features: Option<Features>,
    /// The most bytes that one program may take.
    pub memory: Option<u64>,
}

impl GpuOptions {
    /// Asks for the features and limits with which the kernels run fastest on `adapter`.
    pub fn device_descriptor(&self, adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
        let offered = adapter.features() & self.features.unwrap_or(Features::all());
        let mut wanted = Features::TIMESTAMP_QUERY | Features::SUBGROUP;
        let info = adapter.get_info();
        // For `shaders/common/pairs.wgsl`, which is known to help only there.
        wanted.set(
            Features::SHADER_INT64,
            info.device_type == wgpu::DeviceType::Cpu && info.backend == wgpu::Backend::Vulkan,
        );
        let mut experimental_features = wgpu::ExperimentalFeatures::disabled();
        if self.precision == Precision::F16 {
            wanted |= Features::SHADER_F16;
            if Matrices::of(adapter, offered).is_some() {
                wanted |= Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
                // SAFETY: only `tiled/matrices.wgsl` uses them, in a form that the adapter lists.
                experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
            }
        }
        // wgpu offers subgroups on Direct3D 12 only where it found DXC.
        let has_only_fxc =
            info.backend == wgpu::Backend::Dx12 && !adapter.features().contains(Features::SUBGROUP);
        wanted.set(Features::PASSTHROUGH_SHADERS, has_only_fxc && self.cache.is_some());
        wgpu::DeviceDescriptor {
            label: Some("ssafl"),
            required_features: wanted & offered,
            required_limits: self.limits.clone().unwrap_or_else(|| adapter.limits()),
            experimental_features,
            ..Default::default()
        }
    }
}
