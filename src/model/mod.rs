//! MobileNetV3 and the heads as tables of layers, and their weights.

mod heads;
mod layer;
mod layout;
mod mobilenet;
mod pretrained;
mod weights;

pub use heads::{EMBEDDING, Head};
pub use layer::Scope;
pub use layout::{Layout, Parameter};
pub use mobilenet::Backbone;
pub use pretrained::{load_backbone, pretrained_file};
pub use weights::{Values, Weights};
