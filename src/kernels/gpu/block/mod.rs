//! An inverted residual block in one dispatch.

pub mod fusion;
mod lower;
pub mod tiles;
