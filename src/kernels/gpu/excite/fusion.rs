//! Finds a pool and two linear layers that one kernel can do.

use crate::kernels::graph::{Affine, Graph, Op, Param, Store, Tensor, View};

/// A linear layer with a bias, on vectors.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub input: View,
    pub weights: Param,
    pub bias: Param,
    pub store: Store,
}

/// What `excite.wgsl` does: a pool and two linear layers.
#[derive(Clone, Copy, Debug)]
pub struct FusedExcite {
    pub input: View,
    pub layers: [Linear; 2],
}

impl FusedExcite {
    pub fn at(graph: &Graph, index: usize) -> Option<Self> {
        let [Op::Pool { input, output }, first, second, ..] = &graph.ops[index..] else {
            return None;
        };
        let linear = |op: &Op, from: Tensor| match *op {
            Op::Pointwise {
                input: input @ View { norm: None, gate: None, .. },
                weights,
                store:
                    store @ Store {
                        affine: Affine::Bias(bias),
                        add: None,
                        statistics: None,
                        through: None,
                        ..
                    },
            } if input.tensor == from => Some(Linear { input, weights, bias, store }),
            _ => None,
        };
        let first = linear(first, *output)?;
        let second = linear(second, first.store.output)?;
        (first.input.is_plain() && first.weights.param_buffer == second.weights.param_buffer)
            .then_some(Self { input: *input, layers: [first, second] })
    }

    /// Vec4s of the pooled, hidden and last vectors.
    pub fn vec4s(&self, graph: &Graph) -> [usize; 3] {
        let [first, second] = self.layers.map(|layer| layer.store.output);
        [self.input.tensor, first, second].map(|tensor| graph.shape(tensor).channels / 4)
    }
}
