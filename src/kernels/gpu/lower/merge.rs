//! The dispatch that adds up a kernel's tallies and the slices of its weight gradient.

use super::{Lowering, SOFTWARE_WORKGROUP};
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::shader::{MERGE, MERGE_BY_SUBGROUPS};
use crate::kernels::gpu::variants::sums::Team;
use crate::kernels::graph::{NORM_EPSILON, NORM_MOMENTUM, Norm, Param, Store, Tensor, View};

/// How many parts this piece leaves, and a full one. Shaders depend on the second alone.
#[derive(Clone, Copy)]
pub struct Parts {
    pub count: usize,
    pub most: usize,
}

/// The tallies for a tensor's batch norm. They come first in the partial sums.
#[derive(Clone, Copy)]
pub struct Tallies {
    tensor: Tensor,
    norm: Norm,
    backward: bool,
    slots: Parts,
    /// Vec4s in all.
    pub len: usize,
}

/// Copies of a weight gradient of `len` vec4s, from `origin` on in the partial sums.
#[derive(Clone, Copy)]
pub struct Slices {
    pub origin: usize,
    pub len: usize,
    pub copies: Parts,
    pub output: Param,
}

impl Lowering<'_> {
    /// What a kernel with this store leaves, if anything.
    pub(super) fn tallies(&self, store: Store, slots: Parts) -> Option<Tallies> {
        let (tensor, norm) = match (store.statistics, store.through) {
            (Some(norm), _) => (store.output, norm),
            (_, Some(View { tensor, norm: Some(norm), .. })) => (tensor, norm),
            _ => return None,
        };
        let len = slots.count * (2 * self.columns(tensor) + 1);
        Some(Tallies { tensor, norm, backward: store.statistics.is_none(), slots, len })
    }

    /// Adds a dispatch that ends in `store`, and the merge of its tallies.
    pub(super) fn push_storing(&mut self, mut dispatch: Dispatch, store: Store, slots: Parts) {
        self.store(&mut dispatch, store);
        self.push(dispatch);
        self.merge(self.tallies(store, slots), None);
    }

    pub(super) fn merge(&mut self, tallies: Option<Tallies>, slices: Option<Slices>) {
        let most_slots = tallies.map(|tallies| tallies.slots.most);
        let most_slices = slices.map(|slices| slices.copies.most);
        let Some(longest) = most_slots.max(most_slices) else { return };
        let (workgroup, tally_team, slice_team) = if self.target.is_software() {
            // Barriers are slow in software, so there a team forms only to keep a sum short.
            let team = longest.div_ceil(Team::LONGEST_SUM).next_power_of_two().min(256);
            (team.max(SOFTWARE_WORKGROUP), team, team)
        } else {
            let team = |parts: Option<usize>| parts.unwrap_or(1).div_ceil(4).next_power_of_two();
            let workgroup = team(Some(longest)).clamp(128, 256);
            // Long slices give threads enough without large teams.
            let wide = slices.map_or(1, |slices| ((1 << 17) / slices.len).next_power_of_two());
            let needed = longest.div_ceil(Team::LONGEST_SUM).next_power_of_two();
            let slice_team = team(most_slices).min(wide).min(workgroup / 2).max(needed);
            (workgroup, team(most_slots).min(workgroup), slice_team.min(workgroup))
        };
        let by_subgroups = self.target.subgroups && !self.target.is_software() && tally_team >= 32;
        let tally_team = if by_subgroups { workgroup } else { tally_team };
        let mut dispatch = if by_subgroups {
            Dispatch::entry(MERGE_BY_SUBGROUPS, "with_subgroups")
        } else {
            Dispatch::new(MERGE)
        };
        dispatch.flag("SUBGROUPS", by_subgroups).constant("WORKGROUP", workgroup);
        dispatch.constant("STASH", if tally_team.max(slice_team) > 1 { workgroup } else { 1 });
        dispatch.constant("UNROLL", if self.target.is_software() { 1 } else { 4 });
        dispatch.param("first_piece", usize::from(self.piece.index == 0));
        dispatch.param("last_piece", usize::from(self.piece.is_last()));
        dispatch.bind("partials", Resource::Partials).groups = 0;
        if let Some(tallies) = tallies {
            self.merge_tallies(&mut dispatch, tallies);
            dispatch.groups = self.columns(tallies.tensor).div_ceil(workgroup / tally_team);
            dispatch.loops = tallies.slots.count.div_ceil(tally_team) + 300;
            let groups = dispatch.groups;
            dispatch.constant("TALLY_TEAM", tally_team).param("tally_groups", groups);
        }
        if let Some(Slices { origin, len, copies, output }) = slices {
            self.reserve_partials(origin + copies.count * len);
            dispatch.flag("SLICES", true).constant("SLICE_TEAM", slice_team);
            dispatch.param("slices", copies.count).param("slice_len", len).param("origin", origin);
            dispatch.bind("bank", Resource::ParamBuffer(output.param_buffer));
            dispatch.param("destination", output.offset / 4);
            dispatch.groups += len.div_ceil(workgroup / slice_team);
            dispatch.loops += copies.count.div_ceil(slice_team) + 20;
        }
        self.push(dispatch);
    }

    fn merge_tallies(&mut self, dispatch: &mut Dispatch, tallies: Tallies) {
        let Tallies { tensor, norm, backward, slots, len } = tallies;
        let gradients =
            || self.graph.gradients.expect("a backward pass has a parameter buffer of gradients");
        dispatch.bind(
            "bank",
            Resource::ParamBuffer(if backward { gradients() } else { norm.param_buffer }),
        );
        self.reserve_partials(len);
        dispatch.flag("TALLIES", true).flag("BACKWARD", backward);
        dispatch.flag("SETTLED", self.graph.frozen_norms);
        dispatch.bind("norms", Resource::Norms).param("norm", self.norm_start(tensor));
        dispatch.param("affine", norm.affine / 4).param("running", norm.running / 4);
        dispatch.param("columns", self.columns(tensor)).param("slots", slots.count);
        dispatch.float("count", (self.pixels(tensor) * self.piece.batch) as f32);
        dispatch.float("epsilon", NORM_EPSILON).float("momentum", NORM_MOMENTUM);
    }
}
