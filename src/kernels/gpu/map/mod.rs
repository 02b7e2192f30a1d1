//! Element-wise maps.

mod lower;
pub mod tiles;
