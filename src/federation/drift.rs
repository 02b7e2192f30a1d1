//! Control variates, which keep a site from drifting towards a model of its own recordings alone.
//!
//! Adam's first moment is a mean of a site's recent gradients. Eq. 4 mixes it like the weights, so
//! the global model comes with a mean gradient of all sites. Each site adds up how that differs
//! from its own, and adds the sum to its gradients. So all sites come to follow the same gradient.

use crate::error::Result;
use crate::kernels::{Executor, Layout, Weights};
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

/// What a site has of the global model, as a flat array.
pub fn shared(executor: &dyn Executor, state: &State) -> Result<Vec<f32>> {
    let mut flat = executor.read(&state.weights)?;
    if state.correction.is_some() {
        flat.extend(executor.read(&state.moments[0])?);
    }
    Ok(flat)
}

/// Gives a site the global model, and moves its correction at this `rate`.
pub fn receive(executor: &dyn Executor, state: &State, global: &[f32], rate: f32) -> Result<()> {
    let (weights, mean) = global.split_at(state.weights.len);
    if let Some(array) = &state.correction {
        let (mut correction, own) = (executor.read(array)?, executor.read(&state.moments[0])?);
        for ((correction, mean), own) in correction.iter_mut().zip(mean).zip(own) {
            // The learner halves its gradients.
            *correction = KEPT * *correction + 2.0 * rate * (mean - own);
        }
        executor.write(array, 0, &correction)?;
        executor.write(&state.moments[0], 0, mean)?;
        let second = executor.read(&state.moments[1])?.into_iter().zip(mean);
        let second: Vec<_> =
            second.map(|(own, mean)| own.max((mean / LONGEST_STEP).powi(2))).collect();
        executor.write(&state.moments[1], 0, &second)?;
    }
    Ok(executor.write(&state.weights, 0, weights)?)
}
