//! The dispatches of `excite.wgsl`.

use super::fusion::FusedExcite;
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::planner::lowering::Lowering;

impl Lowering<'_> {
    /// With `areas`, the pool adds up that many partial sums a sample in place of the pixels.
    pub fn excite(&mut self, index: usize, workgroup: usize, areas: Option<usize>) {
        let excite = FusedExcite::at(self.graph, index).expect("the variant was offered");
        let (FusedExcite { input, layers: [first, second] }, [inputs, hidden, outputs]) =
            (excite, excite.vec4s(self.graph));
        let (pixels, mut dispatch) = (self.pixels(input.tensor), Dispatch::new("excite.wgsl"));
        match areas {
            Some(_) => drop(dispatch.bind("x", Resource::Partials)),
            None => self.load(&mut dispatch, input),
        }
        let rows = areas.unwrap_or(pixels);
        dispatch.constant("WORKGROUP", workgroup).constant("WORKGROUP_MEMORY", 2 * workgroup);
        dispatch.constant("INPUTS", inputs).constant("HIDDEN", hidden).constant("OUTPUTS", outputs);
        dispatch
            .constant("UNROLL", (rows * inputs).max(inputs * hidden).div_ceil(workgroup).min(3));
        dispatch.constant("HIDDEN_ACTIVATION", first.store.activation as usize);
        dispatch.constant("LOAD_ACTIVATION", second.input.activation as usize);
        dispatch.constant("Y_ACTIVATION", second.store.activation as usize);
        dispatch.param("samples", self.chunk.samples).size("rows", rows);
        dispatch.float("scale", 1.0 / pixels as f32);
        dispatch.param("first.weights", first.weights.offset / 4);
        dispatch.param("first.bias", first.bias.offset / 4);
        dispatch.param("second.weights", second.weights.offset / 4);
        dispatch.param("second.bias", second.bias.offset / 4);
        dispatch.bind("weights", Resource::ParamBuffer(first.weights.param_buffer));
        dispatch.bind("pooled", self.tensor(first.input.tensor));
        dispatch.bind("hidden", self.tensor(first.store.output));
        dispatch.bind("y", self.tensor(second.store.output));
        dispatch.groups = self.chunk.samples;
        dispatch.loops = rows.div_ceil(workgroup / inputs) + inputs + hidden + 40;
        dispatch.cost.param_bytes = 64 * hidden * (inputs + outputs);
        dispatch.cost.multiply_adds = dispatch.cost.param_bytes / 4 * self.chunk.samples;
        self.push(dispatch);
    }
}
