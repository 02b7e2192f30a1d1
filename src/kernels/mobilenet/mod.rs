//! MobileNetV3 and the heads as tables of layers, and their weights.

mod backbone;
mod heads;
mod layer;
mod layout;
mod weights;

pub use backbone::Backbone;
pub use heads::{EMBEDDING, Head};
pub use layer::Scope;
pub use layout::{Layout, MissingTensor, Parameter};
pub use weights::{Values, Weights};
