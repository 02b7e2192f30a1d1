//! The dispatch of a row-wise kernel, and the scale of the loss in f16.

use super::dispatch::Dispatch;
use crate::kernels::gpu::planner::lowering::Lowering;
use crate::kernels::graph::{Op, Tensor};

/// For one sample's loss. MobileNetV3's gradients then lie between about 1e-4 and 1e3.
const LOSS_SCALE: usize = 128;

impl Lowering<'_> {
    /// Keeps gradients within f16's range. A power of two changes no rounding in f32, and Adam
    /// divides it out again.
    pub fn loss_scale(&self) -> f32 {
        let learns = self.graph.ops.iter().any(|op| matches!(op, Op::Adam { .. }));
        let scaled = learns && self.halves.contains(&true);
        if scaled { (LOSS_SCALE * self.chunk.batch.next_power_of_two()) as f32 } else { 1.0 }
    }

    pub fn rowwise(
        &mut self,
        entry: &'static str,
        classes: usize,
        input: Tensor,
        others: [(&'static str, Option<Tensor>); 3],
    ) {
        let vec4s = self.graph.shape(input).words() / 4;
        let mut dispatch = Dispatch::entry("rowwise.wgsl", entry);
        dispatch.bind("x", self.tensor(input));
        for (name, tensor) in others.into_iter().filter_map(|(name, it)| Some((name, it?))) {
            dispatch.bind(name, self.tensor(tensor));
        }
        dispatch.size("vec4s", vec4s).param("classes", classes);
        dispatch.float("scale", self.loss_scale() / self.chunk.batch as f32);
        dispatch.each(self.chunk.samples, 1, 32);
        dispatch.loops = 3 * (vec4s + 1);
        self.push(dispatch);
    }
}
