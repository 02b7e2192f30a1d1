//! The losses, softmax and L2 normalisation.

use super::Lowering;
use crate::kernels::gpu::dispatch::Dispatch;
use crate::kernels::gpu::shader::LOSS;
use crate::kernels::graph::{Op, Tensor};

/// For one sample's loss. MobileNetV3's gradients then lie between about 1e-4 and 1e3.
const LOSS_SCALE: usize = 128;

impl Lowering<'_> {
    /// Keeps gradients within f16's range. A power of two changes no rounding in f32, and Adam
    /// divides it out again.
    pub(super) fn loss_scale(&self) -> f32 {
        let learns = self.graph.ops.iter().any(|op| matches!(op, Op::Adam { .. }));
        let scaled = learns && self.halves.contains(&true);
        if scaled { (LOSS_SCALE * self.piece.batch.next_power_of_two()) as f32 } else { 1.0 }
    }

    /// An entry point of `loss.wgsl`; the first tensor is its input.
    pub(super) fn per_sample(
        &mut self,
        entry: &'static str,
        classes: usize,
        tensors: &[(&'static str, Tensor)],
    ) {
        let columns = self.graph.shape(tensors[0].1).words() / 4;
        let mut dispatch = Dispatch::entry(LOSS, entry);
        for &(name, tensor) in tensors {
            dispatch.bind(name, self.tensor(tensor));
        }
        dispatch.size("columns", columns).param("classes", classes);
        dispatch.float("scale", self.loss_scale() / self.piece.batch as f32);
        dispatch.each(self.piece.samples, 1, 32);
        dispatch.loops = 3 * (columns + 1);
        self.push(dispatch);
    }
}
