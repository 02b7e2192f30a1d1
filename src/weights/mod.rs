//! Weight files, and the pretrained backbones.

mod file;
mod pretrained;

pub use pretrained::{load_backbone, pretrained_file};
