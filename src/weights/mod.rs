//! Weight files, and the pretrained backbones.

mod file;
mod pretrained;

pub use file::{load, read, save};
pub use pretrained::{load_backbone, pretrained, pretrained_file};
