//! The paper's comparison of methods, with ours and two plain baselines beside them.
//!
//! `ssafl compare` runs every method on every seed. For a study of your own, make a [`Fold`] and run
//! an [`Attempt`] of a [`Method`] on it, as `benches/accuracy.rs` does.

mod counts;
mod fold;
mod job;
mod method;
mod neighbours;
mod standardise;
mod summary;
mod tables;
mod trial;

pub use fold::Fold;
pub(crate) use job::Compare;
pub use method::Method;
pub use summary::Spread;
pub(crate) use summary::{Comparison, Summary};
pub use trial::{Attempt, Trial};
