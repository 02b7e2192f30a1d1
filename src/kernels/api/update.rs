//! What changes weights in place: the optimiser and the aggregation.

use wgpu::BufferSlice;

use super::compile::{Kernel, Kernels};
use super::operands::{KernelError, in_fours};
use crate::kernels::graph::{AdamStep, Graph, Op};

/// The buffers of Adam. But for `step`, each holds `len` floats.
#[derive(Clone, Copy, Debug)]
pub struct Adam<'a> {
    /// A multiple of four.
    pub len: usize,
    /// An [`AdamStep`], which you write before each submission.
    pub step: BufferSlice<'a>,
    /// Read.
    pub gradients: BufferSlice<'a>,
    /// Updated.
    pub weights: BufferSlice<'a>,
    /// The first and the second moments; updated. They start as zeros.
    pub moments: [BufferSlice<'a>; 2],
    /// Updated to `τ * target + (1 - τ) * weights`, with the new weights.
    pub target: Option<BufferSlice<'a>>,
}

impl Kernels {
    /// PyTorch's Adam (β 0.9 and 0.999, ε 1e-8, weight decay added to the gradient) and the target
    /// network's moving average, in one dispatch.
    pub fn adam(&self, adam: Adam) -> Result<Kernel, KernelError> {
        in_fours(adam.len)?;
        let mut graph = Graph::default();
        let [gradients, weights, first, second, average] =
            [(); 5].map(|()| graph.param_buffer(adam.len));
        let (step, target) = (graph.param_buffer(AdamStep::WORDS), adam.target.map(|_| average));
        graph.gradients = Some(gradients);
        graph.ops.push(Op::Adam {
            weights,
            trained: adam.len,
            moments: [first, second],
            target,
            step,
        });
        let mut operands = vec![
            step.bind(adam.step).named("step"),
            gradients.bind(adam.gradients).named("gradients"),
            weights.bind(adam.weights).named("weights"),
            first.bind(adam.moments[0]).named("first moments"),
            second.bind(adam.moments[1]).named("second moments"),
        ];
        operands.extend(adam.target.map(|target| average.bind(target).named("target")));
        self.compile(&graph, 1, &operands)
    }

    /// `global = α * global + (1 - α) * update` over `len` floats, a multiple of four. `alpha` holds
    /// one float.
    pub fn mix(
        &self,
        len: usize,
        alpha: BufferSlice,
        update: BufferSlice,
        global: BufferSlice,
    ) -> Result<Kernel, KernelError> {
        in_fours(len)?;
        let mut graph = Graph::default();
        let [weight, new, old] = [1, len, len].map(|len| graph.param_buffer(len));
        graph.ops.push(Op::Mix { global: old, update: new, alpha: weight });
        let operands = [
            weight.bind(alpha).named("alpha"),
            new.bind(update).named("update"),
            old.bind(global).named("global"),
        ];
        self.compile(&graph, 1, &operands)
    }
}
