//! Step 1: the network from which the server starts.

use std::path::Path;

use crate::builtin;
use crate::diagnose::TrainedModel;
use crate::error::Result;
use crate::federation::Phase;
use crate::kernels::{Backbone, Head, Layout, Random, Weights};
use crate::run::{RunFolder, Settings};

fn random(settings: &Settings) -> Random {
    Random::new(settings.seed.into()).named("weights")
}

/// There is no built-in MobileNetV3-Large, so that starts from ImageNet too.
pub fn needs_imagenet(Settings { weights, backbone, .. }: &Settings) -> bool {
    weights == "pretrained" || weights == builtin::NAME && *backbone != Backbone::Small
}

pub fn starting_backbone(settings: &Settings) -> Result<Weights> {
    let backbone = settings.backbone;
    if let Some(model) = earlier_model(settings)? {
        return Ok(Layout::new(backbone.parameters()).select(&*model.weights_of(None)?)?);
    }
    match settings.weights.as_str() {
        _ if needs_imagenet(settings) => crate::weights::pretrained(backbone),
        "none" => Ok(Layout::new(backbone.parameters()).initial(&random(settings))),
        path => crate::weights::load_backbone(backbone, Path::new(path)),
    }
}

/// Where every class is a known defect, the simulated samples teach what no defect looks like.
/// Returns whether it added the class.
pub fn add_noise_class(settings: &Settings, classes: &mut Vec<String>) -> bool {
    let is_defect = |class: &String| {
        builtin::CLASSES.iter().any(|(name, defect, _)| name == class && defect.is_some())
    };
    let adds = Phase::Downstream.transfer(settings).simulated > 0 && classes.iter().all(is_defect);
    if adds {
        classes.push("noise".into());
        classes.sort();
    }
    adds
}

/// New heads, or those of the model that the settings name.
pub fn starting_heads(settings: &Settings, classes: &[String]) -> Result<Weights> {
    let heads =
        [Head::Projector(settings.backbone), Head::Predictor, Head::Classifier(classes.len())];
    let layout = Layout::new(heads.into_iter().flat_map(Head::parameters).collect());
    let mut heads = layout.initial(&random(settings));
    if let Some(model) = earlier_model(settings)? {
        inherit_heads(&mut heads, classes, &model)?;
    }
    Ok(heads)
}

/// The whole model that `settings.weights` names.
fn earlier_model(settings: &Settings) -> Result<Option<TrainedModel>> {
    if settings.weights == builtin::NAME && !needs_imagenet(settings) {
        return Ok(Some(builtin::model()));
    }
    earlier_run(settings).map(|run| run.model()).transpose()
}

/// The run that `settings.weights` names, if it names one.
pub fn earlier_run(settings: &Settings) -> Option<RunFolder> {
    let path = Path::new(&settings.weights);
    (!["none", "pretrained", builtin::NAME].contains(&&*settings.weights) && path.is_dir())
        .then(|| RunFolder::new(path))
}

/// Lays an earlier model's heads over new ones for `classes`. A new class keeps its fresh output.
fn inherit_heads(heads: &mut Weights, classes: &[String], earlier: &TrainedModel) -> Result<()> {
    let (Weights(known), known_classes) =
        (&*earlier.weights_of(None)?, &earlier.description.classes);
    for (name, fresh) in &mut heads.0 {
        let Some(old) = known.get(name) else { continue };
        if !name.starts_with("mlp.output.") {
            *fresh = old.clone();
            continue;
        }
        let len = fresh.values.len() / classes.len();
        for (row, class) in fresh.values.chunks_mut(len).zip(classes) {
            let at = known_classes.binary_search(class).ok();
            if let Some(old) = at.and_then(|at| old.values.chunks_exact(len).nth(at)) {
                row.copy_from_slice(old);
            }
        }
    }
    Ok(())
}
