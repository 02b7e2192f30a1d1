//! Depthwise convolutions and the stem.

pub mod lower;
pub mod tiles;
