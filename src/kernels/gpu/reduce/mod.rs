//! Sums over pixels and samples.

mod lower;
pub mod tiles;
