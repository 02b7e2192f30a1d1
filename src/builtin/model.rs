//! The stored model. `ssafl train-builtin` writes its file.

use std::path::Path;

use crate::diagnose::TrainedModel;

/// What stands for it in place of a run's folder.
pub const NAME: &str = "builtin";

/// It began from timm's ImageNet weights `mobilenetv3_small_100.lamb_in1k` (Apache-2.0).
static FILE: &[u8] = include_bytes!("../../models/builtin.safetensors");

pub fn model() -> TrainedModel {
    TrainedModel::from_bytes(FILE, Path::new(NAME)).expect("the built-in model is whole")
}
