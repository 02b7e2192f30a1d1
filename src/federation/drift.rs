//! Control variates, which keep a site from drifting towards a model of its own recordings alone.
//!
//! Adam's first moment is a mean of a site's recent gradients. Eq. 4 mixes it like the weights, so
//! the global model comes with a mean gradient of all sites. Each site adds up how that differs
//! from its own, and adds the sum to its gradients. So all sites come to follow the same gradient.

use crate::error::Result;
use crate::kernels::{Array, ControlVariates, Executor, Graph, Layout, Op, Weights};
use crate::train::State;

/// What stands before the names of the mean gradient's tensors.
pub const GRADIENT: &str = "gradient.";
/// What a round keeps of a correction. The sites' corrections should sum to nothing; late and lost
/// updates leave an error in that sum, which must fade.
const KEPT: f32 = 0.99;

/// In learning rates, as in plain Adam. Where a site's own gradients were tiny, the others' mean
/// over its own second moment would be a far longer step, which a coordinator refuses.
const LONGEST_STEP: f32 = 7.0;

/// The tensors of a flat array: weights, and after them the mean gradient if the sites share one.
pub fn unpack(layout: &Layout, flat: &[f32]) -> Weights {
    let mut tensors = layout.unpack(flat);
    if flat.len() > layout.len {
        tensors.insert_all(GRADIENT, layout.unpack(&flat[layout.len..]));
    }
    tensors
}

pub fn pack(layout: &Layout, tensors: &Weights) -> Result<Vec<f32>> {
    let (mut flat, gradient) = (layout.pack(tensors)?, tensors.under(GRADIENT));
    if !gradient.0.is_empty() {
        flat.extend(layout.pack(&gradient)?);
    }
    Ok(flat)
}

/// The arrays that make up a site's copy of the global model, each with its place there.
pub fn shared(state: &State) -> impl Iterator<Item = (&Array, usize)> {
    let mean = state.correction.as_ref().map(|_| (&state.moments[0], state.weights.len));
    [(&state.weights, 0)].into_iter().chain(mean)
}

/// Gives a site the global model, and moves its correction at this `rate`.
pub fn receive(executor: &dyn Executor, state: &State, global: &Array, rate: f32) -> Result<()> {
    let Some(correction) = &state.correction else {
        return Ok(executor.copy(global, &state.weights, 0)?);
    };
    let arrays = [global, &state.weights, &state.moments[0], &state.moments[1], correction];
    let mut graph = Graph::default();
    let [global, weights, first, second, correction] = arrays.map(|it| graph.param_buffer(it.len));
    graph.ops.push(Op::ControlVariates(ControlVariates {
        global,
        weights,
        moments: [first, second],
        correction,
        kept: KEPT,
        // The learner halves its gradients.
        rate: 2.0 * rate,
        least: LONGEST_STEP.recip(),
    }));
    Ok(executor.compile(&graph, &arrays, 1)?.run(1)?)
}
