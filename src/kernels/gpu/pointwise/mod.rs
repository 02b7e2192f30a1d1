//! 1×1 convolutions and linear layers.

mod software;
mod tiled;
pub mod tiles;
