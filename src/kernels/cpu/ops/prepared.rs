//! What inference derives from the weights once, and keeps until they change.

use std::collections::HashMap;

use super::step::Step;
use crate::kernels::cpu::floats::Floats;
use crate::kernels::cpu::matmul::{Right, pack};
use crate::kernels::graph::{Op, Tensor};

/// By each layer's output. A layer that is absent derives what it needs as it runs.
#[derive(Default)]
pub struct Prepared {
    affines: HashMap<Tensor, Vec<f32>>,
    packed: HashMap<Tensor, Floats>,
}

impl Prepared {
    pub fn new(step: &Step) -> Self {
        let mut prepared = Self::default();
        for op in &step.graph.ops {
            let Some(store) = op.store() else { continue };
            prepared.affines.extend(step.affine(store).map(|affine| (store.output, affine)));
            let &Op::Pointwise { input, weights, .. } = op else { continue };
            let [inputs, outputs] = [input.tensor, store.output].map(|it| step.shape(it).channels);
            let packed = pack(step.weights(weights, inputs * outputs), outputs);
            prepared.packed.insert(store.output, packed);
        }
        prepared
    }

    pub(super) fn affine(&self, output: Tensor) -> Option<&[f32]> {
        self.affines.get(&output).map(Vec::as_slice)
    }

    pub(super) fn packed(&self, output: Tensor) -> Option<Right<'_>> {
        self.packed.get(&output).map(|values| Right::Packed(values))
    }
}
