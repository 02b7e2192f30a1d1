//! Pointwise convolutions and linear layers: their operands, and their form for software drivers.

use super::merge::{Parts, Slices};
use super::{Lowering, SOFTWARE_THREADS, SOFTWARE_WORKGROUP, TALLIED_PIXELS, software_slots};
use crate::kernels::gpu::dispatch::{Dispatch, Resource, Threads};
use crate::kernels::gpu::shader::{POINTWISE, POINTWISE_WEIGHTS};
use crate::kernels::gpu::variants::cost::even_tile;
use crate::kernels::gpu::variants::staged::Layer;
use crate::kernels::gpu::variants::sums::Team;
use crate::kernels::graph::{Op, Param, Store};

/// Below this, writing and summing a slice costs more than the extra threads gain.
const SHORTEST_SLICE: usize = 64;
/// A workgroup shares one column of the grid, so its weights are scalars.
const ONE_COLUMN: Threads = Threads::Block([1, SOFTWARE_WORKGROUP]);

impl Lowering<'_> {
    /// This piece's rows of a layer, after setting them and the cost of one product over them.
    fn count_rows(&self, dispatch: &mut Dispatch, layer: &Layer) -> usize {
        let pixels = layer.rows / self.piece.capacity;
        let rows = pixels * self.piece.samples;
        dispatch.param("rows", rows).size("pixels", pixels);
        dispatch.cost.multiply_adds += 16 * rows * layer.inputs * layer.outputs;
        dispatch.cost.param_bytes += 64 * layer.inputs * layer.outputs;
        rows
    }

    /// Sets the operands of the product at `index`. Returns its rows, weights and store.
    pub(super) fn load_product(
        &mut self,
        dispatch: &mut Dispatch,
        index: usize,
    ) -> (usize, Param, Store) {
        let (weights, store) = match self.graph.ops[index] {
            Op::Pointwise { input, weights, store } => {
                self.load(dispatch, input);
                (weights, store)
            }
            Op::PointwiseInputGradient { gradient, weights, store } => {
                self.load_gradient(dispatch.flag("BACKWARD", true), gradient);
                (weights, store)
            }
            _ => unreachable!("not a product"),
        };
        dispatch.bind("weights", Resource::ParamBuffer(weights.param_buffer));
        (self.count_rows(dispatch, &self.menu().layer(index)), weights, store)
    }

    /// Sets the operands of this step's weight gradient, in slices of `slice_rows` from `origin` on.
    /// Returns them, and whether they need merging: a lone slice goes straight to the parameter buffer.
    pub(super) fn load_weight_gradient(
        &mut self,
        dispatch: &mut Dispatch,
        slice_rows: usize,
        origin: usize,
    ) -> (Slices, bool) {
        let Op::PointwiseWeightGradient { input, gradient, output, bias } =
            self.graph.ops[self.index]
        else {
            unreachable!("not a weight gradient")
        };
        self.load(dispatch, input);
        self.load_gradient(dispatch.flag("WITH_BIAS", bias), gradient);
        let layer = self.menu().layer(self.index);
        let count = self.count_rows(dispatch, &layer).div_ceil(slice_rows);
        let copies = Parts { count, most: layer.rows.div_ceil(slice_rows) };
        let len = (4 * layer.inputs + usize::from(bias)) * layer.outputs;
        (Slices { origin, len, copies, output }, copies.most > 1 || self.piece.index > 0)
    }

    pub(super) fn pointwise(&mut self) {
        let (mut dispatch, layer) = (Dispatch::new(POINTWISE), self.menu().layer(self.index));
        let (rows, weights, store) = self.load_product(&mut dispatch, self.index);
        let tile_columns = even_tile(layer.outputs, 4);
        let column_tiles = layer.outputs.div_ceil(tile_columns);
        // Small layers trade the tile's reuse for enough threads.
        let tile_rows = 1 << (layer.rows / SOFTWARE_WORKGROUP).clamp(1, 8).ilog2();
        let each = if layer.tallies { TALLIED_PIXELS / tile_rows..=32 } else { 1..=1 };
        let most = software_slots(layer.rows.div_ceil(tile_rows), column_tiles, each);
        let tiles = rows.div_ceil(tile_rows);
        let slots = Parts { count: most.min(tiles), most };
        let passes = tiles.div_ceil(slots.count);
        let gated = dispatch.bindings.iter().any(|(name, _)| *name == "gate");
        dispatch.constant("ROWS", tile_rows).constant("COLUMNS", tile_columns);
        dispatch.flag("ONE_GATE", gated && self.pixels(store.output).is_multiple_of(tile_rows));
        dispatch.param("depth", layer.inputs).param("passes", passes);
        dispatch.param("weights", weights.offset / 4).grid(slots.count, column_tiles, ONE_COLUMN);
        dispatch.loops = passes * (layer.inputs + 2);
        self.push_storing(dispatch, store, slots);
    }

    pub(super) fn pointwise_weight_gradient(&mut self) {
        let Layer { rows, inputs, outputs, .. } = self.menu().layer(self.index);
        let (wide, narrow) = (inputs.max(outputs), inputs.min(outputs));
        let (own, other_tile) =
            (even_tile(wide.div_ceil(SOFTWARE_WORKGROUP), 4), even_tile(narrow, 4));
        let lanes = wide.div_ceil(own);
        let other_tiles = narrow.div_ceil(other_tile);
        let wanted_slices = SOFTWARE_THREADS.div_ceil(lanes * other_tiles);
        let slice_rows = rows.div_ceil(wanted_slices).clamp(SHORTEST_SLICE, Team::LONGEST_SUM);

        let mut dispatch = Dispatch::new(POINTWISE_WEIGHTS);
        let (slices, merged) = self.load_weight_gradient(&mut dispatch, slice_rows, 0);
        let tile = if inputs > outputs { [own, other_tile] } else { [other_tile, own] };
        dispatch.constant("INPUTS", tile[0]).constant("OUTPUTS", tile[1]);
        dispatch.flag("LANES_ON_INPUTS", inputs > outputs);
        dispatch.param("inputs", inputs).param("outputs", outputs);
        dispatch.param("slice_rows", slice_rows).param("other_tiles", other_tiles);
        dispatch.grid(lanes, slices.copies.count * other_tiles, ONE_COLUMN);
        dispatch.loops = slice_rows;
        if merged {
            dispatch.bind("dw", Resource::Partials);
        } else {
            dispatch.bind("dw", Resource::ParamBuffer(slices.output.param_buffer));
            dispatch.param("destination", slices.output.offset / 4);
        }
        self.push(dispatch);
        self.merge(None, merged.then_some(slices));
    }
}
