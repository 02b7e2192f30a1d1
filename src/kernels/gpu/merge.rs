//! The dispatch that adds up a kernel's partial statistics and split-K partials.

use super::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::planner::lowering::{Lowering, SOFTWARE_WORKGROUP};
use crate::kernels::gpu::reduce::tiles::ReductionGroup;
use crate::kernels::graph::{NORM_EPSILON, NORM_MOMENTUM, Norm, Param, Store, Tensor, View};

/// How many parts this chunk leaves, and a full one. Shaders depend on the second alone.
#[derive(Clone, Copy)]
pub struct Parts {
    pub count: usize,
    pub most: usize,
}

/// The partial statistics for a tensor's batch norm. They come first in the partial sums.
#[derive(Clone, Copy)]
pub struct StatsLayout {
    pub tensor: Tensor,
    pub norm: Norm,
    backward: bool,
    pub slots: Parts,
    /// Where they end in the partial sums, in vec4s.
    pub end: usize,
}

/// Copies of a weight gradient of `len` vec4s, from `origin` on in the partial sums.
#[derive(Clone, Copy)]
pub struct SplitK {
    pub origin: usize,
    pub len: usize,
    pub copies: Parts,
    pub output: Param,
}

impl Lowering<'_> {
    /// What a kernel with this store leaves, if anything.
    pub fn stats(&self, store: Store, slots: Parts) -> Option<StatsLayout> {
        let (tensor, norm) = match (store.statistics, store.through) {
            (Some(norm), _) if !self.graph.frozen_norms => (store.output, norm),
            (_, Some(View { tensor, norm: Some(norm), .. })) => (tensor, norm),
            _ => return None,
        };
        let end = self.first_partial + slots.most * (2 * self.vec4s(tensor) + 1);
        Some(StatsLayout { tensor, norm, backward: store.statistics.is_none(), slots, end })
    }

    /// Adds a dispatch that ends in `store`, and the merge of its partial statistics.
    pub fn push_storing(&mut self, mut dispatch: Dispatch, store: Store, slots: Parts) {
        self.store(&mut dispatch, store);
        self.push(dispatch);
        self.merge(self.stats(store, slots), None);
    }

    pub fn merge(&mut self, stats: Option<StatsLayout>, k_splits: Option<SplitK>) {
        if self.graph.frozen_norms {
            return self.defer(stats, k_splits);
        }
        let most_slots = stats.map(|stats| stats.slots.most);
        let most_splits = k_splits.map(|k_splits| k_splits.copies.most);
        let Some(longest) = most_slots.max(most_splits) else { return };
        let (workgroup, stats_reduction, split_k_reduction) = if self.target.is_software() {
            // Barriers are slow in software, so there threads share a sum only to keep it short.
            let reduction =
                longest.div_ceil(ReductionGroup::LONGEST_SUM).next_power_of_two().min(256);
            (reduction.max(SOFTWARE_WORKGROUP), reduction, reduction)
        } else {
            let reduction =
                |parts: Option<usize>| parts.unwrap_or(1).div_ceil(4).next_power_of_two();
            let workgroup = reduction(Some(longest)).clamp(128, 256);
            // Long split-K partials give threads enough without large reduction groups.
            let wide =
                k_splits.map_or(1, |k_splits| ((1 << 17) / k_splits.len).next_power_of_two());
            let needed = longest.div_ceil(ReductionGroup::LONGEST_SUM).next_power_of_two();
            let split_k_reduction = reduction(most_splits).min(wide).min(workgroup / 2).max(needed);
            (workgroup, reduction(most_slots).min(workgroup), split_k_reduction.min(workgroup))
        };
        let by_subgroups =
            self.target.subgroups && !self.target.is_software() && stats_reduction >= 32;
        let stats_reduction = if by_subgroups { workgroup } else { stats_reduction };
        let mut dispatch = if by_subgroups {
            Dispatch::entry("merge_by_subgroups.wgsl", "with_subgroups")
        } else {
            Dispatch::new("merge.wgsl")
        };
        dispatch.flag("SUBGROUPS", by_subgroups).constant("WORKGROUP", workgroup);
        dispatch.constant(
            "WORKGROUP_MEMORY",
            if stats_reduction.max(split_k_reduction) > 1 { workgroup } else { 1 },
        );
        dispatch.constant("UNROLL", if self.target.is_software() { 1 } else { 4 });
        dispatch.param("first_chunk", usize::from(self.chunk.index == 0));
        dispatch.param("last_chunk", usize::from(self.chunk.is_last()));
        dispatch.bind("partials", Resource::Partials).groups = 0;
        if let Some(stats) = stats {
            self.merge_stats(&mut dispatch, stats);
            dispatch.groups = self.vec4s(stats.tensor).div_ceil(workgroup / stats_reduction);
            dispatch.loops = stats.slots.count.div_ceil(stats_reduction) + 300;
            let groups = dispatch.groups;
            dispatch.constant("STATS_REDUCTION", stats_reduction).param("stats_groups", groups);
        }
        if let Some(SplitK { origin, len, copies, output }) = k_splits {
            self.reserve_partials(origin + copies.count * len);
            dispatch.flag("SPLIT_K", true).constant("SPLIT_K_REDUCTION", split_k_reduction);
            dispatch
                .param("k_splits", copies.count)
                .param("partial_len", len)
                .param("origin", origin);
            dispatch.bind("param_buffer", Resource::ParamBuffer(output.param_buffer));
            dispatch.param("destination", output.offset / 4);
            dispatch.groups += len.div_ceil(workgroup / split_k_reduction);
            dispatch.loops += copies.count.div_ceil(split_k_reduction) + 20;
        }
        self.push(dispatch);
    }

    fn merge_stats(&mut self, dispatch: &mut Dispatch, stats: StatsLayout) {
        let StatsLayout { tensor, norm, backward, slots, end } = stats;
        let gradients =
            || self.graph.gradients.expect("a backward pass has a parameter buffer of gradients");
        dispatch.bind(
            "param_buffer",
            Resource::ParamBuffer(if backward { gradients() } else { norm.param_buffer }),
        );
        self.reserve_partials(end);
        dispatch.flag("STATS", true).flag("BACKWARD", backward);

        dispatch.bind("norms", Resource::Norms).param("norm", self.norm_start(tensor));
        dispatch.param("affine", norm.affine / 4).param("running", norm.running / 4);
        dispatch.param("vec4s", self.vec4s(tensor)).param("slots", slots.count);
        dispatch.float("count", (self.pixels(tensor) * self.chunk.batch) as f32);
        dispatch.float("epsilon", NORM_EPSILON).float("momentum", NORM_MOMENTUM);
    }
}
