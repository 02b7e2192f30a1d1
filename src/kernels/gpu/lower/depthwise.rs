//! Depthwise convolutions and the stem.

use super::merge::{Parts, Slices};
use super::{Lowering, SOFTWARE_WORKGROUP, TALLIED_PIXELS, software_slots};
use crate::kernels::gpu::dispatch::{Dispatch, Resource, Threads};
use crate::kernels::gpu::shader::{DEPTHWISE, DEPTHWISE_GRADIENTS, Family};
use crate::kernels::gpu::variants::Variant;
use crate::kernels::gpu::variants::window::{Filtering, WindowTile};
use crate::kernels::graph::{Gradient, Param, Store, View, Window};

/// Sets the constants of `shaders/common/window.wgsl`.
pub(super) fn set_window(
    dispatch: &mut Dispatch,
    window: Window,
    tile: [usize; 2],
    known: [usize; 2],
) {
    dispatch.constant("SIZE", window.size).constant("STRIDE", window.stride);
    dispatch.constant("TILE_H", tile[0]).constant("TILE_W", tile[1]);
    dispatch.constant("KNOWN_H", known[0]).constant("KNOWN_W", known[1]);
}

impl Lowering<'_> {
    pub(super) fn depthwise(
        &mut self,
        variant: Variant,
        input: View,
        weights: Param,
        store: Store,
    ) {
        let (mut dispatch, slots) = self.tiled(DEPTHWISE, variant, input, Some(weights));
        dispatch.bind("weights", Resource::ParamBuffer(weights.param_buffer));
        self.push_storing(dispatch, store, slots);
    }

    pub(super) fn depthwise_gradients(
        &mut self,
        variant: Variant,
        input: View,
        gradient: Gradient,
        weights: Param,
        output: Param,
        store: Option<Store>,
    ) {
        let (mut dispatch, copies) =
            self.tiled(DEPTHWISE_GRADIENTS, variant, input, store.and(Some(weights)));
        self.load_gradient(&mut dispatch, gradient);
        if let Some(store) = store {
            self.store(&mut dispatch, store);
            // The source is the input, which the kernel has loaded anyway.
            dispatch.bindings.retain(|(name, _)| *name != "source");
            dispatch.cost.multiply_adds *= 2;
        }
        let tallies = store.and_then(|store| self.tallies(store, copies));
        let (origin, width) = (tallies.map_or(0, |tallies| tallies.len), dispatch.width);
        dispatch.flag("INPUT_GRADIENT", store.is_some());
        dispatch.bind("partials", Resource::Partials).param("slices", 4 * origin / width);
        self.push(dispatch);
        let taps = self.menu().filtering(self.index).window.size.pow(2);
        let len = taps * self.columns(gradient.tensor);
        self.merge(tallies, Some(Slices { origin, len, copies, output }));
    }

    /// A dispatch over tiles, and the slots in which it leaves sums.
    fn tiled(
        &mut self,
        family: Family,
        variant: Variant,
        input: View,
        weights: Option<Param>,
    ) -> (Dispatch, Parts) {
        let layer = self.menu().filtering(self.index);
        let tile = if let Variant::Window(tile) = variant { tile } else { software_tile(&layer) };
        let (Filtering { input: from, output: to, window, .. }, [down, across]) =
            (layer, tile.tiles(&layer));
        let (columns, tiles) = (to.channels / tile.channels, down * across * self.piece.samples);

        let mut dispatch = Dispatch::new(family);
        dispatch.columns_of(tile.channels);
        let (slots, bands) = if self.target.is_software() {
            let most = software_slots(down * across * layer.samples, columns, tile.each..=128);
            dispatch.flag("BRANCH", true);
            dispatch.grid(most.min(tiles), columns, Threads::Flat(SOFTWARE_WORKGROUP));
            (Parts { count: most.min(tiles), most }, 1)
        } else {
            let (most, block @ [_, bands]) = (tile.slots(&layer), tile.block(&layer));
            let count = most.min(tiles.div_ceil(bands));
            dispatch.flag("MERGED", true).constant("STASH", tile.stash(&layer));
            dispatch.grid(count * bands, columns, Threads::Block(block));
            (Parts { count, most }, bands)
        };
        if from.channels == 1 {
            dispatch.flag("STEM", true).bind("picture", self.tensor(input.tensor));
        } else {
            self.load(&mut dispatch, input);
        }
        if let Some(Param { param_buffer, offset }) = weights {
            dispatch
                .bind("weights", Resource::ParamBuffer(param_buffer))
                .param("weights", offset / tile.channels);
        }
        set_window(&mut dispatch, window, tile.tile, tile.known(&layer));
        dispatch.size("columns", columns).size("height", from.height).size("width", from.width);
        dispatch.size("out_height", to.height).size("out_width", to.width);
        dispatch.size("tiles_down", down).size("tiles_across", across).param("tiles", tiles);
        dispatch.loops = tiles.div_ceil(slots.count * bands) + 30 * bands;
        dispatch.cost.multiply_adds = window.size.pow(2) * to.words() * self.piece.samples;
        dispatch.cost.param_bytes = 4 * window.size.pow(2) * to.channels;
        (dispatch, slots)
    }
}

fn software_tile(layer: &Filtering) -> WindowTile {
    // Even sides, which the backward pass needs at stride 2.
    let tile = [2, layer.extents()[0][1].next_multiple_of(2).min(8)];
    // Backward, each thread leaves a sum for every tap, which only enough pixels repay.
    let pixels = if layer.backward { 2 * layer.window.size.pow(2) } else { TALLIED_PIXELS };
    let each = pixels.div_ceil(tile[0] * tile[1]);
    WindowTile { workgroup: SOFTWARE_WORKGROUP, channels: 4, tile, each }
}
