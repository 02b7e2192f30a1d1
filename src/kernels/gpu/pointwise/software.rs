//! Pointwise convolutions and linear layers: their operands, and their form for software drivers.

use super::tiles::MatmulSizes;
use crate::kernels::gpu::dispatch::{Dispatch, Resource, Threads};
use crate::kernels::gpu::merge::{Parts, SplitK};
use crate::kernels::gpu::planner::cost::even_tile;
use crate::kernels::gpu::planner::lowering::{
    Lowering, PIXELS_PER_STATS, SOFTWARE_THREADS, SOFTWARE_WORKGROUP, software_slots,
};
use crate::kernels::gpu::reduce::tiles::ReductionGroup;
use crate::kernels::graph::{Op, Param, Store};

/// Below this, writing and summing a partial costs more than the extra threads gain.
const SHORTEST_SPLIT: usize = 64;
/// A workgroup shares one column of the grid, so its weights are scalars.
const ONE_COLUMN: Threads = Threads::Block([1, SOFTWARE_WORKGROUP]);

impl Lowering<'_> {
    /// This chunk's rows of a layer, after setting them and the cost of one matmul over them.
    fn count_rows(&self, dispatch: &mut Dispatch, layer: &MatmulSizes) -> usize {
        let pixels = layer.rows / self.chunk.capacity;
        let rows = pixels * self.chunk.samples;
        dispatch.param("rows", rows).size("pixels", pixels);
        dispatch.cost.multiply_adds += 16 * rows * layer.inputs * layer.outputs;
        dispatch.cost.param_bytes += 64 * layer.inputs * layer.outputs;
        rows
    }

    /// Sets the operands of the matmul at `index`. Returns its rows, weights and store.
    pub fn load_matmul(&mut self, dispatch: &mut Dispatch, index: usize) -> (usize, Param, Store) {
        let (weights, store) = match self.graph.ops[index] {
            Op::Pointwise { input, weights, store } => {
                self.load(dispatch, input);
                (weights, store)
            }
            Op::PointwiseInputGradient { gradient, weights, store } => {
                self.load_gradient(dispatch.flag("BACKWARD", true), gradient);
                (weights, store)
            }
            _ => unreachable!("not a matmul"),
        };
        dispatch.bind("weights", Resource::ParamBuffer(weights.param_buffer));
        (self.count_rows(dispatch, &self.candidates().matmul_sizes(index)), weights, store)
    }

    /// Sets the operands of this step's weight gradient, split by `split_rows`, with the partials from
    /// `origin` on. Returns them, and whether they need merging: a lone one goes straight to the
    /// parameter buffer.
    pub fn load_weight_gradient(
        &mut self,
        dispatch: &mut Dispatch,
        split_rows: usize,
        origin: usize,
    ) -> (SplitK, bool) {
        let Op::PointwiseWeightGradient { input, gradient, output, bias } =
            self.graph.ops[self.index]
        else {
            unreachable!("not a weight gradient")
        };
        self.load(dispatch, input);
        self.load_gradient(dispatch.flag("WITH_BIAS", bias), gradient);
        let layer = self.candidates().matmul_sizes(self.index);
        let count = self.count_rows(dispatch, &layer).div_ceil(split_rows);
        let copies = Parts { count, most: layer.rows.div_ceil(split_rows) };
        let len = (4 * layer.inputs + usize::from(bias)) * layer.outputs;
        (SplitK { origin, len, copies, output }, copies.most > 1 || self.chunk.index > 0)
    }

    pub fn pointwise(&mut self) {
        let (mut dispatch, layer) =
            (Dispatch::new("pointwise.wgsl"), self.candidates().matmul_sizes(self.index));
        let (rows, weights, store) = self.load_matmul(&mut dispatch, self.index);
        let tile_vec4s = even_tile(layer.outputs, 4);
        let vec4_tiles = layer.outputs.div_ceil(tile_vec4s);
        // Small layers trade the tile's reuse for enough threads.
        let tile_rows = 1 << (layer.rows / SOFTWARE_WORKGROUP).clamp(1, 8).ilog2();
        let each = if layer.stats { PIXELS_PER_STATS / tile_rows..=32 } else { 1..=1 };
        let most = software_slots(layer.rows.div_ceil(tile_rows), vec4_tiles, each);
        let tiles = rows.div_ceil(tile_rows);
        let slots = Parts { count: most.min(tiles), most };
        let passes = tiles.div_ceil(slots.count);
        let gated = dispatch.bindings.iter().any(|(name, _)| *name == "gate");
        dispatch.constant("ROWS", tile_rows).constant("VEC4S", tile_vec4s);
        dispatch.flag("ONE_GATE", gated && self.pixels(store.output).is_multiple_of(tile_rows));
        dispatch.param("depth", layer.inputs).param("passes", passes);
        dispatch.param("weights", weights.offset / 4).grid(slots.count, vec4_tiles, ONE_COLUMN);
        dispatch.loops = passes * (layer.inputs + 2);
        self.push_storing(dispatch, store, slots);
    }

    pub fn pointwise_weight_gradient(&mut self) {
        let MatmulSizes { rows, inputs, outputs, .. } = self.candidates().matmul_sizes(self.index);
        let (wide, narrow) = (inputs.max(outputs), inputs.min(outputs));
        let (own, other_tile) =
            (even_tile(wide.div_ceil(SOFTWARE_WORKGROUP), 4), even_tile(narrow, 4));
        let threads = wide.div_ceil(own);
        let other_tiles = narrow.div_ceil(other_tile);
        let wanted_splits = SOFTWARE_THREADS.div_ceil(threads * other_tiles);
        let split_rows =
            rows.div_ceil(wanted_splits).clamp(SHORTEST_SPLIT, ReductionGroup::LONGEST_SUM);

        let mut dispatch = Dispatch::new("pointwise_weights.wgsl");
        let (k_splits, merged) =
            self.load_weight_gradient(&mut dispatch, split_rows, self.first_partial);
        let tile = if inputs > outputs { [own, other_tile] } else { [other_tile, own] };
        dispatch.constant("INPUTS", tile[0]).constant("OUTPUTS", tile[1]);
        dispatch.flag("THREADS_ON_INPUTS", inputs > outputs);
        dispatch.param("inputs", inputs).param("outputs", outputs);
        dispatch.param("split_rows", split_rows).param("other_tiles", other_tiles);
        dispatch.grid(threads, k_splits.copies.count * other_tiles, ONE_COLUMN);
        dispatch.loops = split_rows;
        if merged {
            dispatch.bind("dw", Resource::Partials).param("destination", k_splits.origin);
        } else {
            dispatch.bind("dw", Resource::ParamBuffer(k_splits.output.param_buffer));
            dispatch.param("destination", k_splits.output.offset / 4);
        }
        self.push(dispatch);
        self.merge(None, merged.then_some(k_splits));
    }
}
