//! Training with frozen batch norms. No layer then waits for sums over the batch, so one dispatch
//! prepares all norms, and one adds up all layers' partial gradients.

use itertools::Itertools;

use super::dispatch::{Dispatch, Resource};
use super::merge::{SplitK, StatsLayout};
use super::planner::lowering::{Lowering, PendingSum, SOFTWARE_WORKGROUP};
use super::reduce::tiles::ReductionGroup;
use crate::kernels::graph::{NORM_EPSILON, Op};

/// Vec4s of partial gradients after which they are added up, to bound their memory.
const MOST_PENDING: usize = 4 << 20;

impl Lowering<'_> {
    pub fn fill_frozen_norms(&mut self) {
        let stores =
            self.graph.ops.iter().filter_map(Op::store).filter(|_| self.graph.frozen_norms);
        let norms = stores.filter_map(|store| Some((store.output, store.statistics?)));
        let by_buffer = norms.into_group_map_by(|(_, norm)| norm.param_buffer);
        for (buffer, norms) in by_buffer.into_iter().sorted_by_key(|it| it.0.0) {
            let mut dispatch = Dispatch::new("frozen/norms.wgsl");
            for &(tensor, norm) in &norms {
                let job = [
                    self.norm_start(tensor),
                    norm.affine / 4,
                    norm.running / 4,
                    self.vec4s(tensor),
                ];
                dispatch.jobs.extend(job.map(|word| word as i32));
            }
            dispatch.bind("weights", Resource::ParamBuffer(buffer)).bind("norms", Resource::Norms);
            dispatch.param("jobs", norms.len()).float("epsilon", NORM_EPSILON).groups = norms.len();
            self.push(dispatch);
        }
    }

    /// Leaves a kernel's partial gradients where they are, for [`Self::sum_gradients`].
    pub fn defer(&mut self, stats: Option<StatsLayout>, k_splits: Option<SplitK>) {
        if let Some(StatsLayout { tensor, norm, slots, end, .. }) = stats {
            let gradients =
                self.graph.gradients.expect("a backward pass has a buffer of gradients");
            let (origin, len, copies) = (self.first_partial, self.vec4s(tensor), slots.count);
            let beta = PendingSum {
                origin,
                stride: 2 * len + 1,
                copies,
                len,
                output: gradients.at(norm.affine + 4 * len),
                norm: None,
            };
            let gamma = PendingSum {
                origin: origin + len,
                output: gradients.at(norm.affine),
                norm: Some(self.norm_start(tensor)),
                ..beta
            };
            self.pending.extend([beta, gamma]);
            self.first_partial = end;
        }
        if let Some(SplitK { origin, len, copies, output }) = k_splits {
            self.pending.push(PendingSum {
                origin,
                stride: len,
                copies: copies.count,
                len,
                output,
                norm: None,
            });
            // As for a full chunk, so that a short batch fits the same memory.
            self.first_partial = origin + copies.most * len;
        }
        self.reserve_partials(self.first_partial);
        if self.first_partial > MOST_PENDING.min(self.target.buffer / 64) {
            self.sum_gradients();
        }
    }

    pub fn sum_gradients(&mut self) {
        let software = self.target.is_software();
        let workgroup = if software { 4 * SOFTWARE_WORKGROUP } else { 128 };
        let pending = std::mem::take(&mut self.pending);
        for (buffer, sums) in &pending.iter().chunk_by(|sum| sum.output.param_buffer) {
            let mut dispatch = Dispatch::new("frozen/gradients.wgsl");
            dispatch
                .constant("WORKGROUP", workgroup)
                .constant("WORKGROUP_MEMORY", workgroup)
                .groups = 0;
            for &PendingSum { origin, stride, copies, len, output, norm } in sums {
                // A GPU needs many threads with short sums; a software driver only pays for them.
                let each =
                    if software { ReductionGroup::LONGEST_SUM } else { copies.isqrt().max(8) };
                let reduction = copies.div_ceil(each).next_power_of_two().min(workgroup);
                let job =
                    [dispatch.groups, reduction, origin, stride, copies, len, output.offset / 4];
                dispatch.jobs.extend(job.map(|word| word as i32));
                dispatch.jobs.push(norm.map_or(-1, |start| start as i32));
                dispatch.groups += len.div_ceil(workgroup / reduction);
                dispatch.loops = dispatch.loops.max(copies.div_ceil(reduction) + reduction + 20);
            }
            let jobs = dispatch.jobs.len() / 8;
            dispatch.param("jobs", jobs).param("first_chunk", usize::from(self.chunk.index == 0));
            dispatch.bind("partials", Resource::Partials).bind("norms", Resource::Norms);
            dispatch.bind("gradients", Resource::ParamBuffer(buffer));
            self.push(dispatch);
        }
        self.first_partial = 0;
    }
}
