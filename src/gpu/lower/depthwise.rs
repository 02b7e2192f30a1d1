//! Depthwise convolutions and the stem.

use super::{Lowering, TALLIED_PIXELS};
use crate::gpu::dispatch::{Dispatch, Resource};
use crate::gpu::shader::{DEPTHWISE, DEPTHWISE_GRADIENTS, Family};
use crate::graph::{Gradient, Param, Shape, Store, Tensor, View, Window};

/// A dispatch over tiles, and the rows of its grid for this piece and for a full one.
struct Tiled {
    dispatch: Dispatch,
    slots: usize,
    most_slots: usize,
}

impl Lowering<'_> {
    pub(super) fn depthwise(&mut self, input: View, weights: Param, window: Window, store: Store) {
        let most = self.tuning.pick([2, if window.stride == 1 { 4 } else { 2 }], [4, 4]);
        let Tiled { mut dispatch, slots, .. } =
            self.tiled(DEPTHWISE, input, store.output, window, store.output, most);
        dispatch.bind("weights", Resource::Bank(weights.bank)).param("weights", weights.offset / 4);
        self.push_storing(dispatch, store, slots);
    }

    pub(super) fn depthwise_gradients(
        &mut self,
        input: View,
        gradient: Gradient,
        weights: Param,
        window: Window,
        output: Param,
        store: Option<Store>,
    ) {
        let most = self.tuning.pick([2, if window.size == 3 { 4 } else { 2 }], [4, 4]);
        let Tiled { mut dispatch, slots, most_slots } =
            self.tiled(DEPTHWISE_GRADIENTS, input, gradient.tensor, window, input.tensor, most);
        self.load_gradient(&mut dispatch, gradient);
        let mut tallies = 0;
        if let Some(store) = store {
            tallies = self.store(&mut dispatch, store, slots);
            // The source is the input, which the kernel has loaded anyway.
            dispatch.bindings.retain(|(name, _)| *name != "source");
            dispatch.bind("weights", Resource::Bank(weights.bank));
            dispatch.param("weights", weights.offset / 4);
        }
        dispatch.flag("INPUT_GRADIENT", store.is_some());
        dispatch.bind("partials", Resource::Partials).param("slices", tallies);
        self.dispatches.push(dispatch);
        if let Some(store) = store {
            self.merge_tallies(store, slots);
        }
        let slice = window.size.pow(2) * self.columns(gradient.tensor);
        self.sum_slices(tallies, slots, most_slots, slice, output);
    }

    /// Covers `covered`, the input or the output, with tiles of at most `most` pixels.
    fn tiled(
        &mut self,
        family: Family,
        input: View,
        output: Tensor,
        window: Window,
        covered: Tensor,
        most: [usize; 2],
    ) -> Tiled {
        let (from, to) = (self.graph.shape(input.tensor), self.graph.shape(output));
        let Shape { height, width, .. } = self.graph.shape(covered);
        // Even sides, which the backward pass needs at stride 2.
        let tile_height = most[0].min(height.next_multiple_of(2));
        let tile_width = most[1].min(width.next_multiple_of(2));
        let (down, across) = (height.div_ceil(tile_height), width.div_ceil(tile_width));
        let (tiles, most_tiles) =
            (down * across * self.piece.samples, down * across * self.piece.capacity);
        let columns = self.columns(output);
        // Backward, each thread leaves a sum for every tap, which only enough pixels repay.
        let fewest_pixels =
            if family == DEPTHWISE { TALLIED_PIXELS } else { 2 * window.size.pow(2) };
        let fewest_each = fewest_pixels.div_ceil(tile_height * tile_width);
        let most_slots = self.slots(most_tiles, columns, fewest_each..=128);
        let slots = most_slots.min(tiles);

        let mut dispatch = Dispatch::new(family);
        if from.channels == 1 {
            dispatch.flag("STEM", true).bind("picture", self.tensor(input.tensor));
        } else {
            self.load(&mut dispatch, input);
        }
        dispatch.constant("SIZE", window.size).constant("STRIDE", window.stride);
        dispatch.constant("TILE_H", tile_height).constant("TILE_W", tile_width);
        dispatch.param("columns", columns).param("height", from.height).param("width", from.width);
        dispatch.param("out_height", to.height).param("out_width", to.width);
        dispatch.param("tiles_down", down).param("tiles_across", across).param("tiles", tiles);
        dispatch.grid(slots, columns, self.tuning.workgroup(), false);
        dispatch.loops = tiles.div_ceil(slots);
        dispatch.work += 2 * window.size.pow(2) * to.words() * self.piece.samples;
        Tiled { dispatch, slots, most_slots }
    }
}
