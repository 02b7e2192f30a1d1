//! Which defects are present, where a network has outputs for pairs of them.

use itertools::Itertools;

use super::calibration::Calibration;
use super::diagnosis::Diagnosis;
use super::model::{Description, TrainedModel};
use crate::data::Input;
use crate::error::Result;
use crate::kernels::{Executor, Layout, Weights, log_softmax};
use crate::train::{Inference, Output, Samples};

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
    let (second, [alone, accompanied]) = companion(model, calibration, logits, class);
    let second = second.filter(|_| accompanied > alone);
    [class].into_iter().chain(second).map(|class| model.classes[class].clone()).collect()
}

/// The likeliest other defect beside `class`, and the probabilities of `class` alone and in any pair.
fn companion(
    model: &Description,
    calibration: &Calibration,
    logits: &[f32],
    class: usize,
) -> (Option<usize>, [f32; 2]) {
    let outputs = log_softmax(logits, calibration.temperature).map(f32::exp).collect_vec();
    let mut beside = vec![0.0; model.classes.len()];
    for (pair, probability) in model.pairs.iter().zip(&outputs[model.classes.len()..]) {
        if let Some(place) = pair.iter().position(|&member| member == class) {
            beside[pair[1 - place]] += probability;
        }
    }
    (beside.iter().position_max_by(|a, b| a.total_cmp(b)), [outputs[class], beside.iter().sum()])
}

/// Another model's outputs for pairs, for a model that has none and shares that model's backbone.
pub struct PairHeads {
    description: Description,
    calibration: Calibration,
    heads: Inference,
}

impl PairHeads {
    /// Nothing if the backbone in `weights` is no longer that of `lender`.
    pub fn new(
        executor: &dyn Executor,
        model: &Description,
        weights: &Weights,
        lender: TrainedModel,
    ) -> Result<Option<Self>> {
        let Description { backbone, input, .. } = lender.description;
        if (model.backbone, model.input) != (backbone, input) {
            return Ok(None);
        }
        let layout = Layout::new(backbone.parameters());
        let (own, theirs) = (layout.pack(weights)?, layout.pack(&lender.weights)?);
        // Mixing a frozen weight with itself may still round it.
        if own.iter().zip(&theirs).any(|(a, b)| (a - b).abs() > 1e-4 * b.abs() + 1e-7) {
            return Ok(None);
        }
        let features = Input::Features(backbone.features());
        let output = Output::Evidence(lender.description.outputs());
        Ok(Some(Self {
            heads: Inference::new(executor, backbone, features, output, &lender.weights)?,
            calibration: lender.description.calibration_of(None)?,
            description: lender.description,
        }))
    }

    /// Adds to each diagnosis of a defect a second one of `model`, where a pair is likelier than not.
    pub fn complete(&mut self, model: &Description, found: &mut [Diagnosis]) -> Result<()> {
        let known = &self.description.classes;
        let class = |one: &Diagnosis| known.iter().position(|it| Some(it) == one.sources.first());
        let defects = found.iter_mut().filter_map(|one| Some((class(one)?, one))).collect_vec();
        let features = defects.iter().map(|(_, one)| one.evidence.features.as_slice().into());
        let rows =
            self.heads.run(&Samples::on_host(features), &(0..defects.len()).collect_vec())?;
        for ((class, one), row) in defects.into_iter().zip(rows) {
            let logits = &row[..self.description.outputs()];
            let (second, [_, accompanied]) =
                companion(&self.description, &self.calibration, logits, class);
            let is_defect =
                |name: &&String| model.classes.contains(name) && !model.harmless.contains(name);
            let second = second.filter(|_| accompanied > 0.5).map(|second| &known[second]);
            one.sources.extend(second.filter(is_defect).cloned());
        }
        Ok(())
    }
}
