//! Finds and chooses adapters.

use std::sync::LazyLock;

use wgpu::DeviceType;

use crate::kernels::graph::DeviceError;

/// One for the process: some drivers crash when instances are created in parallel.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // The default flags of a debug build turn off shader optimisation on DX12.
    descriptor.flags = wgpu::InstanceFlags::empty();
    // Failing a little early is recoverable; a failed upload loses the device.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
    let instance = wgpu::Instance::new(descriptor.with_env());
    let found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    let mut adapters: Vec<_> = found.into_iter().map(Adapter).collect();
    adapters.sort_by_key(Adapter::rank);
    adapters
});

#[derive(Clone, Debug)]
pub struct Adapter(pub(super) wgpu::Adapter);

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

    pub fn has_f16(&self) -> bool {
        self.0.features().contains(wgpu::Features::SHADER_F16)
    }

    pub fn binding_limit(&self) -> u64 {
        self.0.limits().max_storage_buffer_binding_size
    }

    fn rank(&self) -> (u8, bool) {
        let info = self.0.get_info();
        let kind = match info.device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        };
        (kind, info.backend == wgpu::Backend::Gl)
    }
}

/// Every adapter, the best first.
pub fn adapters() -> &'static [Adapter] {
    &ADAPTERS
}

/// The best adapter that is no software driver, which the CPU executor would outrun.
pub fn best_gpu() -> Option<&'static Adapter> {
    adapters().iter().find(|adapter| !adapter.is_software())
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
