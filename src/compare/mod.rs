//! The paper's comparison of methods, with ours and two plain baselines beside them.

mod fold;
mod job;
mod method;
mod neighbours;
mod standardise;
mod summary;
mod tables;
mod tally;
mod trial;

pub use fold::Fold;
pub use job::Compare;
pub use method::Method;
pub use summary::{ClassFigures, Comparison, Figures, Loss, Spread, Summary};
pub use tally::Tally;
pub use trial::{Attempt, Trial};

/// The way out where a file of a comparison is damaged.
pub const DAMAGED: &str = "delete this file, or start again with --force";
