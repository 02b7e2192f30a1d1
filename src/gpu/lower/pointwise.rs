//! Pointwise convolutions and linear layers.

use super::{Lowering, TALLIED_PIXELS, even_tile};
use crate::gpu::dispatch::{Dispatch, Resource};
use crate::gpu::shader::{POINTWISE, POINTWISE_WEIGHTS};
use crate::graph::{Gradient, Param, Store, Tensor, View};

/// Keeps a weight gradient's f32 sums short, and its loop far below the budget.
const LONGEST_SLICE: usize = 4096;
/// Below this, writing and summing a slice costs more than the extra threads gain.
const SHORTEST_SLICE: usize = 64;

impl Lowering<'_> {
    pub(super) fn pointwise(&mut self, input: View, weights: Param, store: Store) {
        let mut dispatch = Dispatch::new(POINTWISE);
        self.load(&mut dispatch, input);
        self.product(dispatch, input.tensor, input.gate.is_some(), weights, store);
    }

    pub(super) fn pointwise_input_gradient(
        &mut self,
        gradient: Gradient,
        weights: Param,
        store: Store,
    ) {
        let mut dispatch = Dispatch::new(POINTWISE);
        self.load_gradient(dispatch.flag("BACKWARD", true), gradient);
        self.product(dispatch, gradient.tensor, false, weights, store);
    }

    fn product(
        &mut self,
        mut dispatch: Dispatch,
        input: Tensor,
        gated: bool,
        weights: Param,
        store: Store,
    ) {
        let (tuning, pixels) = (self.tuning, self.pixels(input));
        let (depth, columns) = (self.columns(input), self.columns(store.output));
        let (rows, most_rows) = (pixels * self.piece.samples, pixels * self.piece.capacity);
        let tile_columns = even_tile(columns, tuning.pick(2, 6));
        let column_tiles = columns.div_ceil(tile_columns);
        // Small layers trade the tile's reuse for enough threads.
        let fewest_tiles =
            tuning.pick((tuning.threads() / 4).div_ceil(column_tiles), tuning.workgroup());
        let tile_rows = 1 << (most_rows / fewest_tiles).clamp(1, tuning.pick(4, 4)).ilog2();
        let each = if store.needs_whole_batch() { TALLIED_PIXELS / tile_rows..=32 } else { 1..=1 };
        let tiles = rows.div_ceil(tile_rows);
        let slots = self.slots(most_rows.div_ceil(tile_rows), column_tiles, each).min(tiles);
        let passes = tiles.div_ceil(slots);
        dispatch.constant("ROWS", tile_rows).constant("COLUMNS", tile_columns);
        dispatch.flag("ONE_GATE", gated && pixels % tile_rows == 0);
        dispatch.param("rows", rows).param("pixels", pixels).param("depth", depth);
        dispatch.param("passes", passes).param("weights", weights.offset / 4);
        dispatch.bind("weights", Resource::Bank(weights.bank));
        dispatch.grid(slots, column_tiles, tuning.workgroup(), tuning.is_software());
        dispatch.loops = passes * (depth + 2);
        dispatch.work += rows * depth * columns * 16;
        self.push_storing(dispatch, store, slots);
    }

    pub(super) fn pointwise_weight_gradient(
        &mut self,
        input: View,
        gradient: Gradient,
        output: Param,
        bias: bool,
    ) {
        let (tuning, pixels) = (self.tuning, self.pixels(input.tensor));
        let (inputs, outputs) = (self.columns(input.tensor), self.columns(gradient.tensor));
        let (rows, most_rows) = (pixels * self.piece.samples, pixels * self.piece.capacity);
        let lanes_on_inputs = inputs > outputs;
        let (wide, narrow) = (inputs.max(outputs), inputs.min(outputs));
        let (lane_tile, other_tile) = (tuning.pick(2, 1), even_tile(narrow, tuning.pick(2, 6)));
        let (lane_tiles, other_tiles) = (wide.div_ceil(lane_tile), narrow.div_ceil(other_tile));
        let wanted_slices = tuning.threads().div_ceil(lane_tiles * other_tiles);
        let slice_rows = most_rows.div_ceil(wanted_slices).clamp(SHORTEST_SLICE, LONGEST_SLICE);
        let slices = rows.div_ceil(slice_rows);

        let mut dispatch = Dispatch::new(POINTWISE_WEIGHTS);
        self.load(&mut dispatch, input);
        self.load_gradient(&mut dispatch, gradient);
        let tile = if lanes_on_inputs { [lane_tile, other_tile] } else { [other_tile, lane_tile] };
        dispatch.constant("INPUTS", tile[0]).constant("OUTPUTS", tile[1]);
        dispatch.flag("WITH_BIAS", bias).flag("LANES_ON_INPUTS", lanes_on_inputs);
        dispatch.param("rows", rows).param("pixels", pixels);
        dispatch.param("inputs", inputs).param("outputs", outputs);
        dispatch.param("slice_rows", slice_rows).param("other_tiles", other_tiles);
        let rest = slices * other_tiles;
        let (grid_rows, grid_columns) = tuning.pick((rest, lane_tiles), (lane_tiles, rest));
        dispatch.grid(grid_rows, grid_columns, tuning.workgroup(), tuning.is_software());
        dispatch.loops = slice_rows;
        dispatch.work += rows * inputs * outputs * 16;

        if most_rows <= slice_rows && self.piece.index == 0 {
            dispatch
                .bind("dw", Resource::Bank(output.bank))
                .param("destination", output.offset / 4);
            return self.dispatches.push(dispatch);
        }
        dispatch.bind("dw", Resource::Partials);
        self.dispatches.push(dispatch);
        let slice = (4 * inputs + usize::from(bias)) * outputs;
        self.sum_slices(0, slices, most_rows.div_ceil(slice_rows), slice, output);
    }
}
