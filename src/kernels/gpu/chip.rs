//! What each vendor's chips give a shader. wgpu reports none of this, and it only orders and
//! filters the variants, so one typical chip stands for a vendor.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub cores: usize,
    /// 32-bit registers of a core, and those that a thread may plan with. The compiler needs some
    /// more for itself, and spills to memory when it runs out.
    pub core_registers: usize,
    pub thread_registers: usize,
    /// Bytes of a core's workgroup memory, and those that leave room for a second workgroup.
    pub core_workgroup_memory: usize,
    pub workgroup_memory: usize,
    /// The most threads in a workgroup that can each have `thread_registers`.
    pub workgroup: usize,
    /// Whether one shader can hold both gradients of a pointwise layer in the registers of the
    /// larger. Intel's compiler then spills.
    pub joins_gradients: bool,
}

impl Chip {
    /// A thread has 255 registers.
    pub const NVIDIA: Self = Self {
        cores: 128,
        core_registers: 64 << 10,
        thread_registers: 192,
        core_workgroup_memory: 200 << 10,
        workgroup_memory: 48 << 10,
        workgroup: 1024,
        joins_gradients: true,
    };
    /// RDNA. A thread has 256 registers.
    pub const AMD: Self = Self {
        cores: 60,
        thread_registers: 168,
        core_workgroup_memory: 64 << 10,
        workgroup_memory: 32 << 10,
        ..Self::NVIDIA
    };
    /// A thread has 128 registers.
    pub const APPLE: Self = Self {
        cores: 16,
        core_registers: 52 << 10,
        thread_registers: 104,
        workgroup: 256,
        ..Self::AMD
    };
    /// Xe. A thread has 128 registers, when a hardware thread runs only eight. Unknown vendors get
    /// this, the smallest budget.
    pub const INTEL: Self = Self {
        cores: 8,
        core_registers: 112 << 10,
        thread_registers: 92,
        joins_gradients: false,
        ..Self::APPLE
    };

    pub fn of(info: &wgpu::AdapterInfo) -> Self {
        match info.vendor {
            0x10de => Self::NVIDIA,
            0x1002 => Self::AMD,
            // Metal and Mesa report no PCI vendor for these.
            _ if info.name.starts_with("Apple") => Self::APPLE,
            _ if info.name.starts_with("AMD") => Self::AMD,
            // A software driver has no registers to run out of, and tests the most variants so.
            _ if info.device_type == wgpu::DeviceType::Cpu => Self::NVIDIA,
            _ => Self::INTEL,
        }
    }
}
