//! The dispatches of `depthwise.wgsl` and `depthwise_gradients.wgsl`.

use super::tiles::{DepthwiseSizes, DepthwiseTile};
use crate::kernels::gpu::dispatch::{Dispatch, Resource, Threads};
use crate::kernels::gpu::merge::{Parts, SplitK};
use crate::kernels::gpu::planner::lowering::{
    Lowering, PIXELS_PER_STATS, SOFTWARE_WORKGROUP, software_slots,
};
use crate::kernels::gpu::planner::variant::Variant;
use crate::kernels::graph::{Gradient, Param, Store, View, Window};

/// Sets the constants of `shaders/common/window.wgsl`.
pub fn set_window(dispatch: &mut Dispatch, window: Window, tile: [usize; 2], known: [usize; 2]) {
    dispatch.constant("SIZE", window.size).constant("STRIDE", window.stride);
    dispatch.constant("TILE_H", tile[0]).constant("TILE_W", tile[1]);
    dispatch.constant("KNOWN_H", known[0]).constant("KNOWN_W", known[1]);
}

impl Lowering<'_> {
    pub fn depthwise(&mut self, variant: Variant, input: View, weights: Param, store: Store) {
        let (mut dispatch, slots) =
            self.over_tiles("depthwise.wgsl", variant, input, Some(weights));
        dispatch.bind("weights", Resource::ParamBuffer(weights.param_buffer));
        self.push_storing(dispatch, store, slots);
    }

    pub fn depthwise_gradients(
        &mut self,
        variant: Variant,
        input: View,
        gradient: Gradient,
        weights: Param,
        output: Param,
        store: Option<Store>,
    ) {
        let (mut dispatch, copies) =
            self.over_tiles("depthwise_gradients.wgsl", variant, input, store.and(Some(weights)));
        self.load_gradient(&mut dispatch, gradient);
        if let Some(store) = store {
            self.store(&mut dispatch, store);
            // The source is the input, which the kernel has loaded anyway.
            dispatch.bindings.retain(|(name, _)| *name != "source");
            dispatch.cost.multiply_adds *= 2;
        }
        let stats = store.and_then(|store| self.stats(store, copies));
        let (origin, width) = (stats.map_or(self.first_partial, |stats| stats.end), dispatch.width);
        dispatch.flag("INPUT_GRADIENT", store.is_some());
        dispatch.bind("partials", Resource::Partials).param("k_splits", 4 * origin / width);
        self.push(dispatch);
        let taps = self.candidates().depthwise_sizes(self.index).window.size.pow(2);
        let len = taps * self.vec4s(gradient.tensor);
        self.merge(stats, Some(SplitK { origin, len, copies, output }));
    }

    /// A dispatch over tiles, and the slots in which it leaves sums.
    fn over_tiles(
        &mut self,
        file: &'static str,
        variant: Variant,
        input: View,
        weights: Option<Param>,
    ) -> (Dispatch, Parts) {
        let layer = self.candidates().depthwise_sizes(self.index);
        let tile =
            if let Variant::Depthwise(tile) = variant { tile } else { software_tile(&layer) };
        let (DepthwiseSizes { input: from, output: to, window, .. }, [down, across]) =
            (layer, tile.tiles(&layer));
        let (vec4s, tiles) = (to.channels / tile.channels, down * across * self.chunk.samples);

        let mut dispatch = Dispatch::new(file);
        dispatch.vector_width(tile.channels);
        let (slots, threads_y) = if self.target.is_software() {
            let most = software_slots(down * across * layer.samples, vec4s, tile.each..=128);
            dispatch.flag("BRANCH", true);
            dispatch.grid(most.min(tiles), vec4s, Threads::Flat(SOFTWARE_WORKGROUP));
            (Parts { count: most.min(tiles), most }, 1)
        } else {
            let (most, block @ [_, threads_y]) = (tile.slots(&layer), tile.block(&layer));
            let count = most.min(tiles.div_ceil(threads_y));
            dispatch
                .flag("MERGED", true)
                .constant("WORKGROUP_MEMORY", tile.workgroup_memory(&layer));
            let [own, patch] = tile.inside(&layer);
            dispatch.constant("TILE_INSIDE_H", own[0]).constant("TILE_INSIDE_W", own[1]);
            dispatch.constant("PATCH_INSIDE_H", patch[0]).constant("PATCH_INSIDE_W", patch[1]);
            dispatch.grid(count * threads_y, vec4s, Threads::Block(block));
            (Parts { count, most }, threads_y)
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
        dispatch.size("vec4s", vec4s).size("height", from.height).size("width", from.width);
        dispatch.size("out_height", to.height).size("out_width", to.width);
        dispatch.size("tiles_down", down).size("tiles_across", across).param("tiles", tiles);
        dispatch.loops = tiles.div_ceil(slots.count * threads_y) + 30 * threads_y;
        dispatch.cost.multiply_adds = window.size.pow(2) * to.words() * self.chunk.samples;
        dispatch.cost.param_bytes = 4 * window.size.pow(2) * to.channels;
        (dispatch, slots)
    }
}

fn software_tile(layer: &DepthwiseSizes) -> DepthwiseTile {
    // Even sides, which the backward pass needs at stride 2.
    let tile = [2, layer.extents()[0][1].next_multiple_of(2).min(8)];
    // Backward, each thread leaves a sum for every tap, which only enough pixels repay.
    let pixels = if layer.backward { 2 * layer.window.size.pow(2) } else { PIXELS_PER_STATS };
    let each = pixels.div_ceil(tile[0] * tile[1]);
    DepthwiseTile { workgroup: SOFTWARE_WORKGROUP, channels: 4, tile, each }
}
