//! Sums over pixels, slices, tallies and samples.

use super::Lowering;
use crate::gpu::dispatch::{Dispatch, Resource};
use crate::gpu::shader::{BATCH_NORM, SUM};
use crate::graph::{NORM_EPSILON, NORM_MOMENTUM, Param, Store, Tensor, View};

impl Lowering<'_> {
    /// Gives each of `items` sums of `rows` terms a team of threads; see `shaders/common/team.wgsl`.
    /// `most` is (items, rows) in a full piece.
    fn push_teams(
        &mut self,
        mut dispatch: Dispatch,
        items: usize,
        rows: usize,
        most: (usize, usize),
    ) {
        // Barriers are slow in software, so there a team forms only to keep a sum short.
        let wanted = self.tuning.pick((self.tuning.threads() / most.0).min(most.1 / 4), 1);
        let needed = wanted.max(most.1.div_ceil(4096));
        let team = [1, 8, 32].into_iter().find(|&team| needed <= team).unwrap_or(256);
        let workgroup =
            if team == 1 { self.tuning.workgroup() } else { self.tuning.pick(256, team) };
        dispatch.constant("WORKGROUP", workgroup).constant("TEAM", team);
        dispatch.groups = (items * team).div_ceil(workgroup);
        dispatch.loops = rows.div_ceil(team) + 20;
        dispatch.work = dispatch.work.max(64 * items * rows);
        self.dispatches.push(dispatch);
    }

    /// The mean over each sample's pixels or, with `gradient`, the gradient of the input's gate.
    pub(super) fn pool(&mut self, input: View, gradient: Option<Tensor>, output: Tensor) {
        let (pixels, columns) = (self.pixels(input.tensor), self.columns(input.tensor));
        let mut dispatch = Dispatch::new(SUM);
        self.load(&mut dispatch, input);
        if let Some(gradient) = gradient {
            dispatch.flag("GATE_GRADIENT", true).bind("dy", self.tensor(gradient));
        }
        dispatch.float("scale", if gradient.is_some() { 1.0 } else { 1.0 / pixels as f32 });
        dispatch
            .param("groups", self.piece.samples)
            .param("rows", pixels)
            .param("columns", columns);
        dispatch.bind("y", self.tensor(output));
        let most = (self.piece.capacity * columns, pixels);
        self.push_teams(dispatch, self.piece.samples * columns, pixels, most);
    }

    pub(super) fn accumulate(&mut self, input: Tensor, total: Param) {
        let (columns, rows) = (self.columns(input), self.piece.samples);
        let mut dispatch = sum_into(self.tensor(input), rows, columns, total);
        dispatch.param("accumulate", 1);
        self.push_teams(dispatch, columns, rows, (columns, self.piece.capacity));
    }

    /// Sums the slices of a weight gradient, `slice` vec4s each from `origin` on, over all pieces.
    pub(super) fn sum_slices(
        &mut self,
        origin: usize,
        slices: usize,
        most: usize,
        slice: usize,
        output: Param,
    ) {
        self.reserve_partials(origin + slices * slice);
        let mut dispatch = sum_into(Resource::Partials, slices, slice, output);
        dispatch.param("origin", origin).param("accumulate", usize::from(self.piece.index > 0));
        self.push_teams(dispatch, slice, slices, (slice, most));
    }

    /// Batch norm's global step, if `store` left tallies.
    pub(super) fn merge_tallies(&mut self, store: Store, slots: usize) {
        let (tensor, norm, bank) = match (store.statistics, store.through) {
            (Some(norm), _) => (store.output, norm, norm.bank),
            (_, Some(View { tensor, norm: Some(norm), .. })) => (
                tensor,
                norm,
                self.graph.gradients.expect("a backward pass has a bank of gradients"),
            ),
            _ => return,
        };
        let (pixels, columns) = (self.pixels(tensor), self.columns(tensor));
        let mut dispatch = Dispatch::new(BATCH_NORM);
        dispatch.flag("BACKWARD", store.statistics.is_none());
        dispatch.bind("partials", Resource::Partials).bind("norms", Resource::Norms);
        dispatch.bind("bank", Resource::Bank(bank)).param("norm", self.norm_start(tensor));
        dispatch.param("affine", norm.affine / 4).param("running", norm.running / 4);
        dispatch.param("columns", columns).param("slots", slots);
        dispatch.param("first_piece", usize::from(self.piece.index == 0));
        dispatch.param("last_piece", usize::from(self.piece.is_last()));
        dispatch.float("count", (pixels * self.piece.batch) as f32);
        dispatch.float("epsilon", NORM_EPSILON).float("momentum", NORM_MOMENTUM);
        // An estimate, which only has to be the same for every batch.
        let most_slots = (pixels * self.piece.capacity).div_ceil(self.tuning.pick(8, 32));
        self.push_teams(dispatch, columns, slots, (columns, most_slots));
    }
}

fn sum_into(rows_of: Resource, rows: usize, columns: usize, output: Param) -> Dispatch {
    let mut dispatch = Dispatch::new(SUM);
    dispatch.bind("x", rows_of).bind("y", Resource::Bank(output.bank));
    dispatch.param("groups", 1).param("rows", rows).param("columns", columns);
    dispatch.param("destination", output.offset / 4).float("scale", 1.0);
    dispatch
}
