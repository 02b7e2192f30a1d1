//! Pointwise layers on a GPU; see `shaders/tiled/`.

use super::tiles::{MatmulTile, WeightTile};
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::merge::{Parts, SplitK, StatsLayout};
use crate::kernels::gpu::planner::lowering::Lowering;
use crate::kernels::gpu::target::Matrices;

impl Lowering<'_> {
    /// A weight gradient, a matmul, or the first and then the second: `together` in one dispatch.
    pub fn tiled(
        &mut self,
        weights: Option<WeightTile>,
        matmul: Option<MatmulTile>,
        together: bool,
    ) {
        let threads = [weights.map(|tile| tile.workgroup), matmul.map(|tile| tile.workgroup)];
        let shared = threads[0].max(threads[1]).filter(|_| together);
        let (mut open, mut stats, mut k_splits) = (None, None, None);
        if let Some(tile) = matmul {
            let mut dispatch = self.begin(shared.unwrap_or(tile.workgroup), tile.matrices);
            let index = self.index + usize::from(weights.is_some());
            stats = self.add_matmul(&mut dispatch, index, tile);
            open = Some(dispatch);
        }
        if let Some(tile) = weights {
            if let Some(dispatch) = open.take_if(|_| !together) {
                self.end(dispatch);
            }
            let mut dispatch = open.unwrap_or_else(|| self.begin(tile.workgroup, tile.matrices));
            k_splits = self.add_weights(
                &mut dispatch,
                tile,
                stats.map_or(self.first_partial, |it| it.end),
            );
            open = Some(dispatch);
        }
        self.end(open.expect("a step has a kernel"));
        self.merge(stats, k_splits);
    }

    fn begin(&self, workgroup: usize, matrices: bool) -> Dispatch {
        let mut dispatch = Dispatch::new("tiled/main.wgsl");
        if let Some(Matrices { side, subgroup }) = self.target.matrices.filter(|_| matrices) {
            dispatch = Dispatch::entry("tiled/matrices.wgsl", "with_subgroups");
            dispatch.flag("MATRICES", true).constant("SIDE", side);
            dispatch.constant("SUBGROUP_SIZE", subgroup);
            if side == 8 {
                dispatch.alias("Left", "coop_mat8x8<f16, A>").alias("Right", "coop_mat8x8<f16, B>");
                dispatch.alias("Sums", "coop_mat8x8<f32, C>");
            }
        }
        dispatch.constant("WORKGROUP", workgroup).constant("WORKGROUP_MEMORY", 1).groups = 0;
        dispatch
    }

    fn end(&mut self, mut dispatch: Dispatch) {
        let groups = dispatch.groups;
        dispatch.param("groups", groups);
        self.push(dispatch);
    }

    /// Makes room in workgroup memory, and sets a result of `sides`: rows, channels and depth.
    fn fit(
        &self,
        dispatch: &mut Dispatch,
        workgroup_memory: impl Fn(usize) -> usize,
        sides: [usize; 3],
    ) {
        let constants = &dispatch.shader.given.constants;
        let needed = workgroup_memory(constants["WORKGROUP"] as usize)
            .max(constants["WORKGROUP_MEMORY"] as usize);
        if let Some(side) = constants.get("SIDE").map(|&side| side as usize) {
            let [down, across, steps] = sides.map(|channels| channels / side);
            dispatch.constant("DOWN", down).constant("ACROSS", across).constant("STEPS", steps);
        }
        dispatch.constant("WORKGROUP_MEMORY", needed);
    }

    fn add_matmul(
        &mut self,
        dispatch: &mut Dispatch,
        index: usize,
        tile: MatmulTile,
    ) -> Option<StatsLayout> {
        let layer = self.candidates().matmul_sizes(index);
        let (rows, weights, store) = self.load_matmul(dispatch, index);
        let (passes, stages) = (tile.passes(&layer), layer.inputs.div_ceil(tile.depth));
        let [count, most] = [rows, layer.rows].map(|rows| rows.div_ceil(passes * tile.height));
        dispatch.flag("MATMUL", true).flag("MERGED", true).flag("ONE_STAGE", stages == 1);
        dispatch.constant("THREADS_X", tile.threads_x).constant("THREADS_Y", tile.threads_y());
        dispatch.constant("ROWS", tile.rows()).constant("VEC4S", tile.vec4s);
        dispatch.constant("SPLITS", tile.splits).constant("DEPTH", tile.depth);
        dispatch.constant("TILE_ROWS", tile.height);
        dispatch.size("matmul.depth", layer.inputs).size("matmul.passes", passes);
        dispatch.param("matmul.weights", weights.offset / 4);
        self.fit(
            dispatch,
            |threads| tile.workgroup_memory(threads),
            [tile.height, 4 * tile.span(), 4 * tile.depth],
        );
        dispatch.groups += count * layer.outputs.div_ceil(tile.span());
        dispatch.loops =
            passes * (stages * (tile.depth + 2) + tile.splits + 2) + 2 * tile.threads_y();
        self.store(dispatch, store);
        self.stats(store, Parts { count, most })
    }

    fn add_weights(
        &mut self,
        dispatch: &mut Dispatch,
        tile: WeightTile,
        origin: usize,
    ) -> Option<SplitK> {
        let layer = self.candidates().matmul_sizes(self.index);
        let (rows, spans) = (tile.split_rows(&layer), tile.spans());
        let (k_splits, merged) = self.load_weight_gradient(dispatch, rows, origin);
        dispatch.flag("WEIGHTS", true).flag("SPLIT_K", merged);
        dispatch.constant("X_THREADS", tile.threads[0]).constant("DY_THREADS", tile.threads[1]);
        dispatch.constant("INPUTS", tile.vec4s[0]).constant("OUTPUTS", tile.vec4s[1]);
        dispatch.constant("SHARES", tile.shares()).constant("STEP", tile.step);
        dispatch.size("k_splits.inputs", layer.inputs).size("k_splits.outputs", layer.outputs);
        dispatch.param("k_splits.rows", rows);
        if merged {
            dispatch.bind("partials", Resource::Partials).param("k_splits.destination", origin);
        } else {
            dispatch.bind("dw", Resource::ParamBuffer(k_splits.output.param_buffer));
            dispatch.param("k_splits.destination", k_splits.output.offset / 4);
        }
        self.fit(
            dispatch,
            |threads| tile.workgroup_memory(threads),
            [4 * spans[0], 4 * spans[1], tile.step],
        );
        let groups = k_splits.copies.count * tile.tiles(&layer);
        dispatch.param("weight_groups", groups).groups += groups;
        dispatch.loops += 2 * rows / tile.shares() + 24 * tile.shares();
        merged.then_some(k_splits)
    }
}
