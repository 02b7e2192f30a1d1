//! Weight files, and the pretrained backbones.

mod download;
mod file;
mod pretrained;

pub(crate) use file::{f16_file, from_bytes, is_whole, rounded_to_f16, to_bytes};
pub use file::{load, read, save};
pub use pretrained::{load_backbone, pretrained, pretrained_file};
