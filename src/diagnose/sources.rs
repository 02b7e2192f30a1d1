//! Which defects are present, where a network has outputs for pairs of them.

use itertools::Itertools;

use super::calibration::Calibration;
use super::model::Description;
use crate::kernels::log_softmax;

/// The defects that a recording of this class shows: the class itself, and a second one where it is
/// likelier to have company than to be alone.
pub fn sources(
    model: &Description,
    calibration: &Calibration,
    logits: &[f32],
    class: usize,
) -> Vec<String> {
    if model.harmless.contains(&model.classes[class]) {
        return Vec::new();
    }
    let outputs = log_softmax(logits, calibration.temperature).map(f32::exp).collect_vec();
    let mut beside = vec![0.0; model.classes.len()];
    for (pair, probability) in model.pairs.iter().zip(&outputs[model.classes.len()..]) {
        if let Some(place) = pair.iter().position(|&member| member == class) {
            beside[pair[1 - place]] += probability;
        }
    }
    let accompanied = beside.iter().sum::<f32>() > outputs[class];
    let second = beside.iter().position_max_by(|a, b| a.total_cmp(b)).filter(|_| accompanied);
    [class].into_iter().chain(second).map(|class| model.classes[class].clone()).collect()
}
