//! The dispatches of `sum.wgsl`.

use super::tiles::ReductionGroup;
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::planner::lowering::{Lowering, SOFTWARE_WORKGROUP};
use crate::kernels::gpu::planner::variant::Variant;
use crate::kernels::graph::{Param, Tensor, View};

impl Lowering<'_> {
    /// The reduction group for sums of up to `rows` terms, where no variant names one.
    pub fn reduction(&self, rows: usize) -> ReductionGroup {
        if self.target.is_software() {
            let size = rows.div_ceil(ReductionGroup::LONGEST_SUM).next_power_of_two().min(256);
            ReductionGroup { workgroup: size.max(SOFTWARE_WORKGROUP), size }
        } else {
            ReductionGroup { workgroup: 256, size: rows.div_ceil(8).next_power_of_two().min(256) }
        }
    }

    /// Adds a dispatch of `sum.wgsl` over `groups` of `rows` x `vec4s`; `most` bounds the rows.
    pub fn push_sum(
        &mut self,
        mut dispatch: Dispatch,
        reduction: ReductionGroup,
        [groups, rows, vec4s]: [usize; 3],
        most: usize,
    ) {
        dispatch
            .constant("WORKGROUP", reduction.workgroup)
            .constant("REDUCTION_SIZE", reduction.size);
        dispatch.constant("WORKGROUP_MEMORY", reduction.workgroup_memory());
        dispatch
            .constant("UNROLL", if self.target.is_software() { 1 } else { reduction.unroll(most) });
        dispatch.param("groups", groups).param("rows", rows).size("vec4s", vec4s);
        dispatch.groups = (groups * vec4s).div_ceil(reduction.workgroup / reduction.size);
        dispatch.loops = rows.div_ceil(reduction.size) + 20;
        self.push(dispatch);
    }

    /// The mean over each sample's pixels or, with `gradient`, the gradient of the input's gate.
    pub fn pool(
        &mut self,
        variant: Variant,
        input: View,
        gradient: Option<Tensor>,
        output: Tensor,
    ) {
        let (pixels, vec4s) = (self.pixels(input.tensor), self.vec4s(input.tensor));
        let mut dispatch = Dispatch::new("sum.wgsl");
        self.load(&mut dispatch, input);
        if let Some(gradient) = gradient {
            dispatch.flag("GATE_GRADIENT", true).bind("dy", self.tensor(gradient));
        }
        dispatch.float("scale", if gradient.is_some() { 1.0 } else { 1.0 / pixels as f32 });
        dispatch.bind("y", self.tensor(output)).size("rows", pixels);
        let reduction = if let Variant::ReductionGroup(reduction) = variant {
            reduction
        } else {
            self.reduction(pixels)
        };
        self.push_sum(dispatch, reduction, [self.chunk.samples, pixels, vec4s], pixels);
    }

    pub fn accumulate(&mut self, input: Tensor, total: Param) {
        let mut dispatch = Dispatch::new("sum.wgsl");
        dispatch.bind("x", self.tensor(input)).bind("y", Resource::ParamBuffer(total.param_buffer));
        dispatch.param("destination", total.offset / 4).float("scale", 1.0).param("accumulate", 1);
        let (sizes, most) = ([1, self.chunk.samples, self.vec4s(input)], self.chunk.capacity);
        self.push_sum(dispatch, self.reduction(most), sizes, most);
    }
}
