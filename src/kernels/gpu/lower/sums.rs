//! Sums over pixels and samples.

use super::{Lowering, SOFTWARE_WORKGROUP};
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::shader::SUM;
use crate::kernels::gpu::variants::Variant;
use crate::kernels::gpu::variants::sums::Team;
use crate::kernels::graph::{Param, Tensor, View};

impl Lowering<'_> {
    /// The team for sums of up to `rows` terms, where no variant names one.
    pub(super) fn team(&self, rows: usize) -> Team {
        if self.target.is_software() {
            let size = rows.div_ceil(Team::LONGEST_SUM).next_power_of_two().min(256);
            Team { workgroup: size.max(SOFTWARE_WORKGROUP), size }
        } else {
            Team { workgroup: 256, size: rows.div_ceil(8).next_power_of_two().min(256) }
        }
    }

    /// Adds a dispatch of `sum.wgsl` over `groups` of `rows` x `columns`; `most` bounds the rows.
    pub(super) fn push_sum(
        &mut self,
        mut dispatch: Dispatch,
        team: Team,
        [groups, rows, columns]: [usize; 3],
        most: usize,
    ) {
        dispatch.constant("WORKGROUP", team.workgroup).constant("TEAM", team.size);
        dispatch.constant("STASH", team.stash());
        dispatch.constant("UNROLL", if self.target.is_software() { 1 } else { team.unroll(most) });
        dispatch.param("groups", groups).param("rows", rows).size("columns", columns);
        dispatch.groups = (groups * columns).div_ceil(team.workgroup / team.size);
        dispatch.loops = rows.div_ceil(team.size) + 20;
        self.push(dispatch);
    }

    /// The mean over each sample's pixels or, with `gradient`, the gradient of the input's gate.
    pub(super) fn pool(
        &mut self,
        variant: Variant,
        input: View,
        gradient: Option<Tensor>,
        output: Tensor,
    ) {
        let (pixels, columns) = (self.pixels(input.tensor), self.columns(input.tensor));
        let mut dispatch = Dispatch::new(SUM);
        self.load(&mut dispatch, input);
        if let Some(gradient) = gradient {
            dispatch.flag("GATE_GRADIENT", true).bind("dy", self.tensor(gradient));
        }
        dispatch.float("scale", if gradient.is_some() { 1.0 } else { 1.0 / pixels as f32 });
        dispatch.bind("y", self.tensor(output)).size("rows", pixels);
        let team = if let Variant::Team(team) = variant { team } else { self.team(pixels) };
        self.push_sum(dispatch, team, [self.piece.samples, pixels, columns], pixels);
    }

    pub(super) fn accumulate(&mut self, input: Tensor, total: Param) {
        let mut dispatch = Dispatch::new(SUM);
        dispatch.bind("x", self.tensor(input)).bind("y", Resource::ParamBuffer(total.param_buffer));
        dispatch.param("destination", total.offset / 4).float("scale", 1.0).param("accumulate", 1);
        let (sizes, most) = ([1, self.piece.samples, self.columns(input)], self.piece.capacity);
        self.push_sum(dispatch, self.team(most), sizes, most);
    }
}
