//! How work is cut into threads.

/// The two variants of every kernel. Both run anywhere; they differ in speed and in rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// Small register tiles, many threads, neighbours on neighbouring channels.
    Hardware,
    /// For drivers that run threads as SIMD lanes of a CPU, where a load that differs between the
    /// lanes costs as much as dozens of multiplications: wide tiles, and weights shared by the lanes.
    Software,
}

impl Tuning {
    pub(super) fn of(info: &wgpu::AdapterInfo) -> Self {
        if info.device_type == wgpu::DeviceType::Cpu { Self::Software } else { Self::Hardware }
    }

    pub(super) fn pick<T>(self, hardware: T, software: T) -> T {
        match self {
            Self::Hardware => hardware,
            Self::Software => software,
        }
    }

    pub(super) fn is_software(self) -> bool {
        self == Self::Software
    }

    pub(super) fn workgroup(self) -> usize {
        self.pick(128, 8)
    }

    /// Threads that keep the device busy. Beyond them, longer threads leave fewer partial sums.
    pub(super) fn threads(self) -> usize {
        self.pick(1 << 16, 256)
    }
}
