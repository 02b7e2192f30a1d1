//! The paper's four steps for any number of sites, in one process and on a simulated clock.

mod aggregator;
mod checkpoint;
mod fleet_data;
mod job;
mod simulation;
mod site;

pub use aggregator::Aggregator;
pub use job::{Job, Outcome, Start};
