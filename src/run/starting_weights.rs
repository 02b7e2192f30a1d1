//! Step 1: the network from which the server starts.

use std::path::Path;

use crate::diagnose::TrainedModel;
use crate::error::Result;
use crate::kernels::{Head, Layout, Random, Weights};
use crate::run::{RunFolder, Settings};

fn random(settings: &Settings) -> Random {
    Random::new(settings.seed.into()).named("weights")
}

pub fn starting_backbone(settings: &Settings) -> Result<Weights> {
    let backbone = settings.backbone;
    if let Some(run) = earlier_run(settings) {
        return Ok(Layout::new(backbone.parameters()).select(&*run.model()?.weights_of(None)?)?);
    }
    match settings.weights.as_str() {
        "none" => Ok(Layout::new(backbone.parameters()).initial(&random(settings))),
        "pretrained" => crate::weights::pretrained(backbone),
        path => crate::weights::load_backbone(backbone, Path::new(path)),
    }
}

/// New heads, or those of the earlier run that the settings name.
pub fn starting_heads(settings: &Settings, classes: &[String]) -> Result<Weights> {
    let heads =
        [Head::Projector(settings.backbone), Head::Predictor, Head::Classifier(classes.len())];
    let layout = Layout::new(heads.into_iter().flat_map(Head::parameters).collect());
    let mut heads = layout.initial(&random(settings));
    if let Some(run) = earlier_run(settings) {
        inherit_heads(&mut heads, classes, &run.model()?)?;
    }
    Ok(heads)
}

/// The run that `settings.weights` names, if it names one.
pub fn earlier_run(settings: &Settings) -> Option<RunFolder> {
    let path = Path::new(&settings.weights);
    (!["none", "pretrained"].contains(&&*settings.weights) && path.is_dir())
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
