//! The ops that walk flat memory: Adam, mixing, the control variates and the augmentations.

use super::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::planner::lowering::Lowering;
use crate::kernels::graph::{ADAM_BETAS, ADAM_EPSILON, ControlVariates, ParamBuffer, Tensor};

/// The workgroup of kernels that walk flat memory.
const FLAT: usize = 256;

impl Lowering<'_> {
    pub fn adam(
        &mut self,
        weights: ParamBuffer,
        trained: usize,
        moments: [ParamBuffer; 2],
        target: Option<ParamBuffer>,
        step: ParamBuffer,
    ) {
        let gradients = self.graph.gradients.expect("Adam follows a backward pass");
        let mut dispatch = Dispatch::new("adam.wgsl");
        dispatch
            .bind("now", Resource::ParamBuffer(step))
            .bind("gradients", Resource::ParamBuffer(gradients));
        dispatch.bind("weights", Resource::ParamBuffer(weights));
        dispatch.bind("first_moments", Resource::ParamBuffer(moments[0]));
        dispatch.bind("second_moments", Resource::ParamBuffer(moments[1]));
        if let Some(target) = target {
            dispatch.flag("TARGET", true).bind("target_weights", Resource::ParamBuffer(target));
        }
        dispatch.param("trained", trained / 4).float("epsilon", ADAM_EPSILON);
        dispatch.float("first_rate", (1.0 - ADAM_BETAS[0]) as f32);
        dispatch.float("second_rate", (1.0 - ADAM_BETAS[1]) as f32);
        dispatch.float("unscale", 1.0 / self.loss_scale());
        let len = self.graph.param_buffers[weights.0];
        dispatch.cost.param_bytes = 4 * (7 * trained + target.map_or(0, |_| 3 * len - trained));
        dispatch.cost.multiply_adds = 6 * trained;
        self.push_flat(dispatch, len / 4, 1);
    }

    pub fn mix(&mut self, global: ParamBuffer, update: ParamBuffer, alpha: ParamBuffer) {
        let mut dispatch = Dispatch::new("mix.wgsl");
        dispatch
            .bind("alpha", Resource::ParamBuffer(alpha))
            .bind("update", Resource::ParamBuffer(update));
        dispatch.bind("global", Resource::ParamBuffer(global));
        let len = self.graph.param_buffers[global.0];
        (dispatch.cost.param_bytes, dispatch.cost.multiply_adds) = (12 * len, 2 * len);
        self.push_flat(dispatch, len / 4, 1);
    }

    pub fn control_variates(&mut self, op: ControlVariates) {
        let mut dispatch = Dispatch::new("control_variates.wgsl");
        for (name, buffer) in [
            ("global", op.global),
            ("weights", op.weights),
            ("first_moments", op.moments[0]),
            ("second_moments", op.moments[1]),
            ("correction", op.correction),
        ] {
            dispatch.bind(name, Resource::ParamBuffer(buffer));
        }
        dispatch.float("kept", op.kept).float("rate", op.rate).float("least", op.least);
        let len = self.graph.param_buffers[op.weights.0];
        (dispatch.cost.param_bytes, dispatch.cost.multiply_adds) = (36 * len, 4 * len);
        self.push_flat(dispatch, len / 4, 1);
    }

    pub fn augment(
        &mut self,
        entry: &'static str,
        input: (&'static str, Tensor),
        draws: Tensor,
        background: Option<Tensor>,
        output: Tensor,
    ) {
        let shape = self.graph.shape(output);
        let mut dispatch = Dispatch::entry("augment.wgsl", entry);
        dispatch.bind(input.0, self.tensor(input.1)).bind("draws", self.tensor(draws));
        dispatch.bind("y", self.tensor(output)).param("words", self.graph.shape(input.1).words());
        if let Some(background) = background {
            dispatch.flag("BACKGROUND", true).bind("background", self.tensor(background));
        }
        dispatch.size("height", shape.height).size("width", shape.width);
        dispatch.loops = if entry == "pattern" { shape.height } else { 0 };
        self.push_flat(dispatch, shape.pixels(), self.chunk.samples);
    }

    fn push_flat(&mut self, mut dispatch: Dispatch, threads: usize, samples: usize) {
        dispatch.each(threads, samples, FLAT);
        self.push(dispatch);
    }
}
