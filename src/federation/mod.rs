//! The paper's four steps for any number of sites. The simulation runs them in one process; a fleet
//! runs the same sites, aggregator and mixer on several machines.

mod aggregator;
mod checkpoint;
mod fleet_data;
mod job;
mod local_sites;
mod mixer;
mod phase;
mod reader;
mod simulation;
mod site;
mod starting_weights;

pub use aggregator::Aggregator;
pub use fleet_data::FleetData;
pub use job::{CHECKPOINT_EVERY, Job, Outcome, Start};
pub use local_sites::LocalSites;
pub use mixer::Mixer;
pub use phase::{Phase, Update};
pub use site::SiteProgress;
pub use starting_weights::{starting_backbone, starting_heads};
