//! Holding out test data. Recordings from one sensor look alike, so how it is done decides what
//! a score means.

mod assignment;
mod choose;
mod holdout;
mod kinds;
mod plan;

pub use holdout::{Held, split};
pub use kinds::{Part, Split};
pub use plan::Plan;
