//! The caller's buffers, and their checks.

use itertools::Itertools;
use wgpu::BufferSlice;

use crate::kernels::gpu::dispatch::Resource;
use crate::kernels::gpu::planner::plan::Plan;
use crate::kernels::graph::{DeviceError, ParamBuffer, Shape, Tensor};

/// Why a kernel could not be prepared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KernelError {
    /// The kernels do not take this shape.
    #[error("unsupported shape: {0}")]
    Shape(&'static str),
    /// A buffer does not fit its role.
    #[error("the {role} buffer {cause}")]
    Buffer {
        /// The name of the argument or field.
        role: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// The device could not take the work.
    #[error(transparent)]
    Device(#[from] DeviceError),
}

/// One of your buffers, as a tensor or a parameter buffer of a graph.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    role: &'static str,
    /// Of a tensor, the first chunk.
    pub(super) resource: Resource,
    pub(super) slice: BufferSlice<'a>,
}

impl Tensor {
    /// The batch's samples lie one after another in `slice`.
    pub fn bind(self, slice: BufferSlice<'_>) -> Operand<'_> {
        Operand { role: "tensor", resource: Resource::Tensor(self, 0), slice }
    }
}

impl ParamBuffer {
    /// The floats lie in `slice`.
    pub fn bind(self, slice: BufferSlice<'_>) -> Operand<'_> {
        Operand { role: "parameter", resource: Resource::ParamBuffer(self), slice }
    }
}

impl<'a> Operand<'a> {
    /// With the role that a [`KernelError::Buffer`] names.
    pub fn named(self, role: &'static str) -> Self {
        Self { role, ..self }
    }

    pub(super) fn scratch(slice: BufferSlice<'a>) -> Self {
        Self { role: "scratch", resource: Resource::Partials, slice }
    }

    pub(super) fn holds(&self, resource: Resource) -> bool {
        match resource {
            Resource::Tensor(tensor, _) => self.resource == Resource::Tensor(tensor, 0),
            _ => self.resource == resource,
        }
    }

    pub(super) fn bytes(&self, plan: &Plan) -> u64 {
        (match self.resource {
            Resource::Tensor(tensor, _) => plan.sample_bytes(tensor) * plan.capacity,
            Resource::ParamBuffer(buffer) => {
                plan.graph.param_buffers.get(buffer.0).map_or(0, |len| 4 * len)
            }
            _ => plan.scratch_bytes(),
        }) as u64
    }
}

/// `accesses` has each dispatch's resources, and whether it writes them.
pub fn check_operands(
    operands: &[Operand],
    plan: &Plan,
    accesses: &[Vec<(Resource, bool)>],
    alignment: u64,
) -> Result<(), KernelError> {
    let refuse = |operand: &Operand, cause| Err(KernelError::Buffer { role: operand.role, cause });
    for operand @ Operand { slice, .. } in operands {
        let (size, offset, bytes) = (slice.size(), slice.offset(), operand.bytes(plan));
        if size < bytes {
            return refuse(operand, format!("has {size} bytes but needs {bytes}"));
        } else if offset % alignment != 0 {
            return refuse(
                operand,
                format!("starts at {offset}, which is no multiple of {alignment}"),
            );
        } else if !slice.buffer().usage().contains(wgpu::BufferUsages::STORAGE) {
            return refuse(operand, "lacks STORAGE usage".into());
        }
    }
    let writes = |dispatch: &[(Resource, bool)], operand: &Operand| {
        dispatch.iter().find(|it| operand.holds(it.0)).map(|it| it.1)
    };
    for [first, second] in operands.iter().array_combinations() {
        if first.slice.buffer() != second.slice.buffer() {
            continue;
        }
        let mut uses = accesses.iter().map(|it| [writes(it, first), writes(it, second)]);
        let ends_before =
            |a: &Operand, b: &Operand| a.slice.offset() + a.bytes(plan) <= b.slice.offset();
        if uses.clone().any(|it| matches!(it, [Some(a), Some(b)] if a != b)) {
            return refuse(second, format!("must lie in another buffer than the {}", first.role));
        } else if uses.any(|it| it.contains(&Some(true)))
            && !ends_before(first, second)
            && !ends_before(second, first)
        {
            return refuse(second, format!("overlaps the {}", first.role));
        }
    }
    let all = || accesses.iter().flatten();
    let is_missing = |&&(resource, _): &&(Resource, bool)| {
        !all().contains(&(resource, true)) && !operands.iter().any(|it| it.holds(resource))
    };
    match all().find(is_missing) {
        Some((resource, _)) => Err(KernelError::Buffer {
            role: "input",
            cause: format!(
                "is missing: the graph reads {resource:?}, and no operand is bound to it"
            ),
        }),
        None => Ok(()),
    }
}

/// Checks a length that the kernels walk four floats at a time.
pub fn in_fours(len: usize) -> Result<(), KernelError> {
    let valid = Shape::vector(len).is_valid() && len.is_multiple_of(4);
    valid
        .then_some(())
        .ok_or(KernelError::Shape("a length is a multiple of four, from 4 to below 2^30"))
}
