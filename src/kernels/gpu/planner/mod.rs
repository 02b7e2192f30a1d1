//! Chooses a variant for each op, fits the graph to a device and lowers it to dispatches.

pub mod candidates;
pub mod cost;
pub mod fit;
pub mod lowering;
mod options;
pub mod plan;
mod sizes;
pub mod variant;
