//! The dispatches of `block.wgsl`.

use super::fusion::FusedBlock;
use super::tiles::BlockTile;
use crate::kernels::gpu::depthwise::lower::set_window;
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::planner::lowering::Lowering;
use crate::kernels::gpu::planner::variant::Tail;
use crate::kernels::graph::NORM_EPSILON;

impl Lowering<'_> {
    pub fn block(&mut self, tile: BlockTile, tail: Tail) {
        let block = FusedBlock::at(self.graph, self.index).expect("the variant was offered");
        let (sizes, samples) = (self.candidates().block_sizes(&block, tail), self.chunk.samples);
        let ([down, across], spanned) = (tile.areas(&sizes), tile.spanned(&sizes));
        let [rows, rounds] = tile.expansion(&sizes);
        let mut dispatch = Dispatch::new("block.wgsl");
        set_window(&mut dispatch, block.window, tile.tile, tile.known(&sizes));
        dispatch
            .constant("WORKGROUP", tile.workgroup)
            .constant("WORKGROUP_MEMORY", tile.workgroup_memory(&sizes));
        dispatch.flag("BY_ROWS", tile.by_rows);
        dispatch.constant("AREA_H", tile.area[0]).constant("AREA_W", tile.area[1]);
        dispatch.constant("SPANNED_H", spanned[0]).constant("SPANNED_W", spanned[1]);
        dispatch.constant("CHUNK", tile.chunk).constant("VEC4S", tile.vec4s);
        dispatch.constant("ROWS", rows).param("samples", samples).size("vec4s", sizes.vec4s);
        dispatch.size("height", sizes.wide[0]).size("width", sizes.wide[1]);
        dispatch.size("out_height", sizes.filtered[0]).size("out_width", sizes.filtered[1]);
        dispatch.size("areas_down", down).size("areas_across", across);
        self.block_layers(&mut dispatch, &block);
        if let Some(depth) = sizes.depth {
            dispatch.bind("x", self.tensor(block.input)).size("depth", depth);
        } else {
            let picture = self.graph.shape(block.input);
            dispatch.flag("STEM", true).bind("picture", self.tensor(block.input));
            dispatch.size("picture_height", picture.height).size("picture_width", picture.width);
        }
        let chunks = sizes.vec4s / tile.chunk;
        let [wide, filtered] = [sizes.wide, sizes.filtered].map(|sides| sides[0] * sides[1]);
        let expanding = sizes.depth.map_or(9, |depth| 4 * depth);
        let filtering = block.window.size.pow(2) + 4 * sizes.outputs.unwrap_or(0);
        dispatch.cost.multiply_adds =
            4 * sizes.vec4s * samples * (wide * expanding + filtered * filtering);
        dispatch.cost.param_bytes = 16 * sizes.vec4s * (expanding + filtering);
        dispatch.groups = samples * down * across;
        dispatch.loops = rounds * (expanding + 2) + tile.area[0] * tile.area[1] + 60;
        if let (Some(project), Some(outputs)) = (block.project, sizes.outputs) {
            dispatch.flag("PROJECT", true).constant("OUTPUTS", outputs).loops *= chunks;
            self.store(
                dispatch.param("project_weights", project.weights.offset / 4),
                project.store,
            );
            return self.push(dispatch);
        }
        dispatch.bind("y", self.tensor(block.filter.store.output)).groups *= chunks;
        let Some(pooled) = block.pooled else { return self.push(dispatch) };
        dispatch.flag("POOL", true).bind("partials", Resource::Partials);
        self.push(dispatch);
        let areas = down * across;
        self.reserve_partials(samples * areas * sizes.vec4s);
        if let Tail::Excite { workgroup } = tail {
            return self.excite(self.index + 2, workgroup, Some(areas));
        }
        let mut sum = Dispatch::new("sum.wgsl");
        sum.bind("x", Resource::Partials).bind("y", self.tensor(pooled));
        sum.float("scale", 1.0 / filtered as f32);
        self.push_sum(sum, self.reduction(areas), [samples, areas, sizes.vec4s], areas);
    }

    fn block_layers(
        &self,
        dispatch: &mut Dispatch,
        &FusedBlock { expand, filter, .. }: &FusedBlock,
    ) {
        dispatch.bind("weights", Resource::ParamBuffer(filter.weights.param_buffer));
        dispatch.float("store.epsilon", NORM_EPSILON);
        dispatch.constant("EXPAND_ACTIVATION", expand.store.activation as usize);
        dispatch.constant("FILTER_ACTIVATION", filter.store.activation as usize);
        for (name, offset) in [
            ("expand.weights", expand.weights.offset),
            ("expand.offsets.affine", expand.norm.affine),
            ("expand.offsets.running", expand.norm.running),
            ("depthwise.weights", filter.weights.offset),
            ("depthwise.offsets.affine", filter.norm.affine),
            ("depthwise.offsets.running", filter.norm.running),
        ] {
            dispatch.param(name, offset / 4);
        }
    }
}
