//! Standardised features for the methods that freeze the backbone. ImageNet's differ widely in mean
//! and scale on these inputs, which slows a perceptron on top of them.

use crate::error::Result;
use crate::federation::Pretrained;
use crate::kernels::{Backbone, Executor, Weights};
use crate::run::TrainingData;
use crate::train::Output;
use crate::vectors::moments;
use crate::watcher::Watcher;

const WEIGHTS: &str = "conv_head.weight";
const BIAS: &str = "conv_head.bias";
/// Added to the last layer's bias, this puts its hard swish where it is the identity.
const LIFT: f32 = 256.0;
const LEAST_DEVIATION: f32 = 1e-3;
/// Recordings on which the statistics are measured.
const MOST: usize = 1024;

/// Rescales the backbone's last layer, so that on the training recordings each feature has mean 0
/// and variance 1 before its activation.
pub(super) fn standardise(
    executor: &dyn Executor,
    backbone: Backbone,
    mut weights: Weights,
    data: &TrainingData,
    watcher: Watcher,
) -> Result<Weights> {
    tensor(&mut weights, BIAS).iter_mut().for_each(|bias| *bias += LIFT);
    let all: Vec<_> = data.sites().into_values().flatten().collect();
    let evenly: Vec<_> = all.iter().copied().step_by(all.len().div_ceil(MOST)).collect();
    let network = Pretrained { executor, backbone, weights: &weights, data, watcher };
    let rows = network.outputs(Output::Features, &evenly)?;
    let (means, deviations) = moments(&rows, LEAST_DEVIATION);
    let filters = tensor(&mut weights, WEIGHTS);
    let inputs = filters.len() / means.len();
    for (filter, deviation) in filters.chunks_mut(inputs).zip(&deviations) {
        filter.iter_mut().for_each(|weight| *weight /= deviation);
    }
    for ((bias, mean), deviation) in
        tensor(&mut weights, BIAS).iter_mut().zip(means).zip(deviations)
    {
        *bias = (*bias - mean) / deviation;
    }
    Ok(weights)
}

fn tensor<'a>(weights: &'a mut Weights, name: &str) -> &'a mut [f32] {
    &mut weights.0.get_mut(name).expect("a backbone has its last layer").values
}
