//! Step 1: the network from which the server starts.

use std::path::Path;

use crate::error::Result;
use crate::model::{self, Head, Layout, Weights};
use crate::random::Random;
use crate::train::Settings;

fn random(settings: &Settings) -> Random {
    Random::new(settings.seed.into()).named("weights")
}

pub fn starting_backbone(settings: &Settings) -> Result<Weights> {
    let backbone = settings.backbone;
    match settings.weights.as_str() {
        "none" => Ok(Layout::new(backbone.parameters()).initial(&random(settings))),
        "pretrained" => model::load_backbone(backbone, &model::pretrained_file(backbone)?),
        path => model::load_backbone(backbone, Path::new(path)),
    }
}

pub fn starting_heads(settings: &Settings, classes: usize) -> Weights {
    let heads = [Head::Projector(settings.backbone), Head::Predictor, Head::Classifier(classes)];
    Layout::new(heads.into_iter().flat_map(Head::parameters).collect()).initial(&random(settings))
}
