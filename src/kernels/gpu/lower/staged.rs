//! Pointwise layers on a GPU; see `shaders/staged/`.

use super::Lowering;
use super::merge::{Parts, Slices, Tallies};
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::shader::{STAGED, STAGED_MATRICES};
use crate::kernels::gpu::target::Matrices;
use crate::kernels::gpu::variants::staged::{ProductTile, WeightTile};

impl Lowering<'_> {
    /// A weight gradient, a product, or the first and then the second: `together` in one dispatch.
    pub(super) fn staged(
        &mut self,
        weights: Option<WeightTile>,
        product: Option<ProductTile>,
        together: bool,
    ) {
        let threads = [weights.map(|tile| tile.workgroup), product.map(|tile| tile.workgroup)];
        let shared = threads[0].max(threads[1]).filter(|_| together);
        let (mut open, mut tallies, mut slices) = (None, None, None);
        if let Some(tile) = product {
            let mut dispatch = self.begin(shared.unwrap_or(tile.workgroup), tile.matrices);
            let index = self.index + usize::from(weights.is_some());
            tallies = self.add_product(&mut dispatch, index, tile);
            open = Some(dispatch);
        }
        if let Some(tile) = weights {
            if let Some(dispatch) = open.take_if(|_| !together) {
                self.end(dispatch);
            }
            let mut dispatch = open.unwrap_or_else(|| self.begin(tile.workgroup, tile.matrices));
            slices = self.add_weights(&mut dispatch, tile, tallies.map_or(0, |it| it.len));
            open = Some(dispatch);
        }
        self.end(open.expect("a step has a kernel"));
        self.merge(tallies, slices);
    }

    fn begin(&self, workgroup: usize, matrices: bool) -> Dispatch {
        let mut dispatch = Dispatch::new(STAGED);
        if let Some(Matrices { side, subgroup }) = self.target.matrices.filter(|_| matrices) {
            dispatch = Dispatch::entry(STAGED_MATRICES, "with_subgroups");
            dispatch.flag("MATRICES", true).constant("SIDE", side);
            dispatch.constant("SUBGROUP_SIZE", subgroup);
            if side == 8 {
                dispatch.alias("Left", "coop_mat8x8<f16, A>").alias("Right", "coop_mat8x8<f16, B>");
                dispatch.alias("Sums", "coop_mat8x8<f32, C>");
            }
        }
        dispatch.constant("WORKGROUP", workgroup).constant("STASH", 1).groups = 0;
        dispatch
    }

    fn end(&mut self, mut dispatch: Dispatch) {
        let groups = dispatch.groups;
        dispatch.param("groups", groups);
        self.push(dispatch);
    }

    /// Makes room in the stash, and sets a result of `rows` x `columns` channels that is `depth` deep.
    fn fit(&self, dispatch: &mut Dispatch, stash: impl Fn(usize) -> usize, sides: [usize; 3]) {
        let constants = &dispatch.shader.given.constants;
        let needed = stash(constants["WORKGROUP"] as usize).max(constants["STASH"] as usize);
        if let Some(side) = constants.get("SIDE").map(|&side| side as usize) {
            let [down, across, steps] = sides.map(|channels| channels / side);
            dispatch.constant("DOWN", down).constant("ACROSS", across).constant("STEPS", steps);
        }
        dispatch.constant("STASH", needed);
    }

    fn add_product(
        &mut self,
        dispatch: &mut Dispatch,
        index: usize,
        tile: ProductTile,
    ) -> Option<Tallies> {
        let layer = self.menu().layer(index);
        let (rows, weights, store) = self.load_product(dispatch, index);
        let (passes, stages) = (tile.passes(&layer), layer.inputs.div_ceil(tile.depth));
        let [count, most] = [rows, layer.rows].map(|rows| rows.div_ceil(passes * tile.height));
        dispatch.flag("PRODUCT", true).flag("MERGED", true).flag("ONE_STAGE", stages == 1);
        dispatch.constant("LANES", tile.lanes).constant("BANDS", tile.bands());
        dispatch.constant("ROWS", tile.rows()).constant("COLUMNS", tile.columns);
        dispatch.constant("SPLITS", tile.splits).constant("DEPTH", tile.depth);
        dispatch.constant("TILE_ROWS", tile.height);
        dispatch.flag("RIGHT_TRANSPOSED", self.graph.ops[index].output().is_none());
        dispatch.size("product.depth", layer.inputs).size("product.passes", passes);
        dispatch.param("product.weights", weights.offset / 4);
        self.fit(
            dispatch,
            |threads| tile.stash(threads),
            [tile.height, 4 * tile.span(), 4 * tile.depth],
        );
        dispatch.groups += count * layer.outputs.div_ceil(tile.span());
        dispatch.loops = passes * (stages * (tile.depth + 2) + tile.splits + 2) + 2 * tile.bands();
        self.store(dispatch, store);
        self.tallies(store, Parts { count, most })
    }

    fn add_weights(
        &mut self,
        dispatch: &mut Dispatch,
        tile: WeightTile,
        origin: usize,
    ) -> Option<Slices> {
        let layer = self.menu().layer(self.index);
        let (rows, spans) = (tile.slice_rows(&layer), tile.spans());
        let (slices, merged) = self.load_weight_gradient(dispatch, rows, origin);
        dispatch.flag("WEIGHTS", true).flag("SLICED", merged).flag("LEFT_TRANSPOSED", true);
        dispatch.constant("X_LANES", tile.lanes[0]).constant("DY_LANES", tile.lanes[1]);
        dispatch.constant("INPUTS", tile.columns[0]).constant("OUTPUTS", tile.columns[1]);
        dispatch.constant("SHARES", tile.shares()).constant("STEP", tile.step);
        dispatch.size("slices.inputs", layer.inputs).size("slices.outputs", layer.outputs);
        dispatch.param("slices.rows", rows);
        if merged {
            dispatch.bind("partials", Resource::Partials).param("slices.destination", origin);
        } else {
            dispatch.bind("dw", Resource::ParamBuffer(slices.output.param_buffer));
            dispatch.param("slices.destination", slices.output.offset / 4);
        }
        self.fit(dispatch, |threads| tile.stash(threads), [4 * spans[0], 4 * spans[1], tile.step]);
        let groups = slices.copies.count * tile.tiles(&layer);
        dispatch.param("weight_groups", groups).groups += groups;
        dispatch.loops += 2 * rows / tile.shares() + 24 * tile.shares();
        merged.then_some(slices)
    }
}
