//! Weight files, and the pretrained backbones.

mod file;
mod pretrained;

pub(crate) use file::{f16_file, from_bytes, rounded_to_f16};
pub use file::{load, read, save};
pub use pretrained::{load_backbone, pretrained, pretrained_file};
