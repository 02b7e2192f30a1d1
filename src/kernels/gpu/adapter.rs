//! Finds and chooses adapters.

use std::sync::LazyLock;

use wgpu::DeviceType;

use crate::kernels::graph::DeviceError;

/// One for the process: some drivers crash when instances are created in parallel.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // The default flags of a debug build turn off shader optimisation on DX12.
    descriptor.flags = wgpu::InstanceFlags::empty();
    // No memory threshold is set: wgpu would count uploads against a heap of 256 MiB on cards
    // without resizable BAR, and lose the device when that is full.
    let instance = wgpu::Instance::new(descriptor.with_env());
    let found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    let mut adapters: Vec<_> = found.into_iter().map(Adapter).collect();
    adapters.sort_by_key(Adapter::rank);
    adapters
});

/// A GPU or a software driver, on one back end.
#[derive(Clone, Debug)]
pub struct Adapter(pub wgpu::Adapter);

impl Adapter {
    pub fn name(&self) -> String {
        self.0.get_info().name
    }

    pub fn backend(&self) -> String {
        self.0.get_info().backend.to_string()
    }

    pub fn driver(&self) -> String {
        let info = self.0.get_info();
        format!("{} {}", info.driver, info.driver_info).trim().to_owned()
    }

    pub fn is_software(&self) -> bool {
        self.0.get_info().device_type == DeviceType::Cpu
    }

    pub fn is_integrated(&self) -> bool {
        self.0.get_info().device_type == DeviceType::IntegratedGpu
    }

    pub fn has_f16(&self) -> bool {
        self.0.features().contains(wgpu::Features::SHADER_F16)
    }

    pub fn binding_limit(&self) -> u64 {
        self.0.limits().max_storage_buffer_binding_size
    }

    /// What the adapter lacks of WebGPU's defaults, which every kernel fits.
    pub fn lacks(&self) -> Option<&'static str> {
        let (has, needs) = (self.0.limits(), wgpu::Limits::default());
        let flags = self.0.get_downlevel_capabilities().flags;
        let threads =
            has.max_compute_invocations_per_workgroup.min(has.max_compute_workgroup_size_x);
        let checks = [
            (flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS), "compute shaders"),
            (
                has.max_storage_buffers_per_shader_stage
                    >= needs.max_storage_buffers_per_shader_stage,
                "8 storage buffers in a shader",
            ),
            (threads >= needs.max_compute_invocations_per_workgroup, "256 threads in a workgroup"),
            (
                has.max_compute_workgroup_storage_size >= needs.max_compute_workgroup_storage_size,
                "16 KiB of workgroup memory",
            ),
        ];
        checks.into_iter().find(|(offered, _)| !offered).map(|(_, what)| what)
    }

    fn is_gl(&self) -> bool {
        self.0.get_info().backend == wgpu::Backend::Gl
    }

    fn rank(&self) -> (bool, u8, bool) {
        let kind = match self.0.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        };
        (self.lacks().is_some(), kind, self.is_gl())
    }
}

/// Every adapter, the best first.
pub fn adapters() -> &'static [Adapter] {
    &ADAPTERS
}

/// The best adapter that can run the kernels. It is no software driver, which the CPU executor
/// would outrun, and not on GL, where wgpu panics if a driver holds its one context for long.
pub fn best_gpu() -> Option<&'static Adapter> {
    adapters().iter().find(|it| !it.is_software() && !it.is_gl() && it.lacks().is_none())
}

/// The best adapter whose name contains `name` in any letter case, or the best of all.
pub fn find_adapter(name: Option<&str>) -> Result<&'static Adapter, DeviceError> {
    let part = name.unwrap_or_default().to_lowercase();
    adapters().iter().find(|adapter| adapter.name().to_lowercase().contains(&part)).ok_or_else(
        || {
            let wanted =
                name.map_or("graphics adapter".into(), |name| format!("adapter named {name:?}"));
            DeviceError::NoAdapter { wanted }
        },
    )
}
