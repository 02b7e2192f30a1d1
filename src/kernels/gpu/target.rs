//! What a plan must know of its device.

use wgpu::{CooperativeScalarType, Features};

use super::chip::Chip;
use crate::kernels::graph::{Graph, Op, Tensor};

/// The two families of kernel variants. Both run anywhere; they differ in speed and in rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum KernelFamily {
    /// By the adapter's type.
    #[default]
    Auto,
    /// Many threads, neighbours on neighbouring channels, tiles and sums in workgroup memory, and
    /// shaders compiled for their layer's sizes.
    Gpu,
    /// For drivers that run threads as SIMD lanes of a CPU, where a load that differs between the
    /// lanes costs as much as dozens of multiplications: wide tiles, and weights shared by the lanes.
    Software,
}

/// How feature maps and their gradients are stored. Sums and weights are always f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Precision {
    #[default]
    F32,
    F16,
}

impl std::fmt::Display for Precision {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(if *self == Self::F32 { "f32" } else { "f16" })
    }
}

/// Cooperative matrices with f16 operands and f32 sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices {
    pub side: usize,
    /// The largest subgroup. AMD's and Intel's drivers choose among several sizes.
    pub subgroup: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub family: KernelFamily,
    pub precision: Precision,
    pub chip: Chip,
    /// The most bytes of one buffer.
    pub buffer: usize,
    /// The most bytes of workgroup memory, threads in a workgroup, and storage buffers in a shader.
    pub workgroup_memory: usize,
    pub workgroup: usize,
    pub bindings: usize,
    pub subgroups: bool,
    pub int64: bool,
    pub matrices: Option<Matrices>,
}

impl Target {
    /// A device with these limits and no optional feature.
    pub fn plain(family: KernelFamily, limits: &wgpu::Limits) -> Self {
        // Larger chunks gain no speed and only cost memory.
        let largest = if family == KernelFamily::Software { 512 << 20 } else { (2 << 30) - 256 };
        let buffer = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let workgroup = limits.max_compute_invocations_per_workgroup;
        Self {
            family,
            precision: Precision::F32,
            chip: Chip::NVIDIA,
            buffer: buffer.min(largest) as usize,
            workgroup_memory: limits.max_compute_workgroup_storage_size as usize,
            workgroup: workgroup.min(limits.max_compute_workgroup_size_x) as usize,
            bindings: limits.max_storage_buffers_per_shader_stage as usize,
            subgroups: false,
            int64: false,
            matrices: None,
        }
    }

    pub(in crate::kernels) fn of(device: &wgpu::Device, family: KernelFamily) -> Self {
        let software = device.adapter_info().device_type == wgpu::DeviceType::Cpu;
        let family = match family {
            KernelFamily::Auto if software => KernelFamily::Software,
            KernelFamily::Auto => KernelFamily::Gpu,
            chosen => chosen,
        };
        let subgroups = device.features().contains(Features::SUBGROUP);
        Self {
            subgroups,
            int64: device.features().contains(Features::SHADER_INT64),
            chip: Chip::of(&device.adapter_info()),
            ..Self::plain(family, &device.limits())
        }
    }

    pub fn is_software(&self) -> bool {
        self.family == KernelFamily::Software
    }

    /// Whether a tensor is stored in f16: a feature map that only layers touch.
    pub fn is_half(&self, graph: &Graph, tensor: Tensor) -> bool {
        let shape = graph.shape(tensor);
        let other = |op: &Op| !op.is_layer() && op.tensors().contains(&tensor);
        self.precision == Precision::F16
            && shape.pixels() > 1
            && shape.channels.is_multiple_of(4)
            && !graph.ops.iter().any(other)
    }
}

impl Matrices {
    /// Only Vulkan loads fragments from arrays of vectors.
    pub(super) fn of(adapter: &wgpu::Adapter, offered: Features) -> Option<Self> {
        let info = adapter.get_info();
        let needs = Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SUBGROUP;
        if info.backend != wgpu::Backend::Vulkan || !offered.contains(needs) {
            return None;
        }
        let forms = adapter.cooperative_matrix_properties();
        let side = [16, 8].into_iter().find(|&side| {
            forms.iter().any(|form| {
                [form.m_size, form.n_size, form.k_size] == [side; 3]
                    && form.ab_type == CooperativeScalarType::F16
                    && form.cr_type == CooperativeScalarType::F32
            })
        })?;
        Some(Self { side: side as usize, subgroup: info.subgroup_max_size as usize })
    }
}
