//! The paper's comparison of methods, with ours and two plain baselines beside them.

mod fold;
mod job;
mod method;
mod moments;
mod neighbours;
mod standardise;
pub mod stored;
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
