//! Lowers a kernel's graph, and checks and binds the caller's buffers.

use std::num::NonZero;

use itertools::Itertools;
use wgpu::BufferSlice;

use super::{Kernel, KernelError, Kernels};
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::lower::{Lowering, Piece};
use crate::kernels::gpu::plan::{LOOP_BUDGET, steps};
use crate::kernels::gpu::variants::{Choices, Menu};
use crate::kernels::graph::{Graph, ParamBuffer, Tensor};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Written,
    /// Written by one dispatch and read by the next, which writes the results.
    Scratch,
}

pub struct Operand<'a> {
    role: &'static str,
    resource: Resource,
    slice: BufferSlice<'a>,
    access: Access,
}

impl From<Tensor> for Resource {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor, 0)
    }
}

impl From<ParamBuffer> for Resource {
    fn from(param_buffer: ParamBuffer) -> Self {
        Self::ParamBuffer(param_buffer)
    }
}

impl<'a> Operand<'a> {
    pub fn read(role: &'static str, of: impl Into<Resource>, slice: BufferSlice<'a>) -> Self {
        Self { role, resource: of.into(), slice, access: Access::Read }
    }

    pub fn written(role: &'static str, of: impl Into<Resource>, slice: BufferSlice<'a>) -> Self {
        Self { access: Access::Written, ..Self::read(role, of, slice) }
    }

    pub fn scratch(slice: BufferSlice<'a>) -> Self {
        Self { access: Access::Scratch, ..Self::read("scratch", Resource::Partials, slice) }
    }

    fn refuse(&self, cause: String) -> KernelError {
        KernelError::Buffer { role: self.role, cause }
    }
}

/// Shaders index with i32.
pub fn indexable(sizes: &[usize]) -> Result<(), KernelError> {
    match sizes.iter().try_fold(1, |floats: usize, &size| floats.checked_mul(size)) {
        Some(0) => Err(KernelError::Shape("sizes are at least 1")),
        Some(..0x4000_0000) => Ok(()),
        _ => Err(KernelError::Shape("a tensor has 2^30 values or more")),
    }
}

/// Checks a length that the kernels walk four floats at a time.
pub fn in_fours(len: usize) -> Result<(), KernelError> {
    indexable(&[len])?;
    len.is_multiple_of(4).then_some(()).ok_or(KernelError::Shape("a length is a multiple of four"))
}

pub struct Lowered {
    dispatches: Vec<Dispatch>,
    pub scratch_bytes: u64,
}

impl Kernels {
    pub(super) fn lower(&self, graph: &Graph, samples: usize) -> Result<Lowered, KernelError> {
        let mut lowering = Lowering::new(graph, &self.target);
        for (op, variant) in steps(Menu { graph, target: &self.target, samples }, &Choices::new()) {
            lowering.lower(op, variant, Piece::whole(samples));
        }
        let Lowering { dispatches, partials, .. } = lowering;
        if dispatches.iter().any(|dispatch| dispatch.loops > LOOP_BUDGET) {
            return Err(KernelError::Shape("too many channels"));
        }
        Ok(Lowered { dispatches, scratch_bytes: 16 * partials.max(1) as u64 })
    }

    pub(super) fn prepare(
        &self,
        graph: &Graph,
        samples: usize,
        operands: &[Operand],
    ) -> Result<Kernel, KernelError> {
        let lowered = self.lower(graph, samples)?;
        let bytes = |operand: &Operand| match operand.resource {
            Resource::Tensor(tensor, _) => (4 * samples * graph.shape(tensor).words()) as u64,
            Resource::ParamBuffer(param_buffer) => 4 * graph.param_buffers[param_buffer.0] as u64,
            _ => lowered.scratch_bytes,
        };
        operands.iter().try_for_each(|operand| self.check(operand, bytes(operand)))?;
        for [first, second] in operands.iter().array_combinations() {
            let ends_before =
                |a: &Operand, b: &Operand| a.slice.offset() + bytes(a) <= b.slice.offset();
            let cause = match (first.access, second.access) {
                _ if first.slice.buffer() != second.slice.buffer() => continue,
                (Access::Read, Access::Read) => continue,
                (a, b) if a != b => "must lie in another buffer than",
                _ if ends_before(first, second) || ends_before(second, first) => continue,
                _ => "overlaps",
            };
            return Err(second.refuse(format!("{cause} the {}", first.role)));
        }
        Ok(Kernel(self.pipelines.bind(&lowered.dispatches, |resource| {
            let operand = operands.iter().find(|operand| operand.resource == resource);
            let operand = operand.expect("a kernel names all its buffers");
            let (buffer, offset) = (operand.slice.buffer(), operand.slice.offset());
            wgpu::BufferBinding { buffer, offset, size: NonZero::new(bytes(operand)) }
        })?))
    }

    fn check(&self, operand: &Operand, bytes: u64) -> Result<(), KernelError> {
        let (size, offset) = (operand.slice.size(), operand.slice.offset());
        let alignment = u64::from(self.limits.min_storage_buffer_offset_alignment);
        Err(operand.refuse(if size < bytes {
            format!("has {size} bytes but needs {bytes}")
        } else if bytes > self.limits.max_storage_buffer_binding_size {
            format!("needs {bytes} bytes, more than the device can bind; pass fewer samples")
        } else if offset % alignment != 0 {
            format!("starts at {offset}, which is no multiple of {alignment}")
        } else if !operand.slice.buffer().usage().contains(wgpu::BufferUsages::STORAGE) {
            "lacks STORAGE usage".into()
        } else {
            return Ok(());
        }))
    }
}
