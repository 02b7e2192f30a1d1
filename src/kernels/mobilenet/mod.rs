//! MobileNetV3 and the heads as tables of layers, and their weights.

mod backbone;
mod block;
mod graphs;
mod heads;
mod layer;
mod layout;
mod network;
mod weights;

pub use backbone::Backbone;
pub use block::InvertedResidual;
pub use graphs::{InferenceGraph, Objective, TrainingGraph};
pub use heads::{EMBEDDING, Head};
pub use layer::{After, Scope};
pub use layout::{Layout, MissingTensor, Parameter, Start};
pub use network::Network;
pub use weights::{Values, Weights};
