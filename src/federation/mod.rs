//! The paper's four steps for any number of sites. The simulation runs them in one process; a fleet
//! runs the same sites, aggregator and mixer on several machines.

mod aggregator;
mod local_sites;
mod mixer;
mod phase;
mod simulation;
mod site;

pub use aggregator::Aggregator;
pub use local_sites::LocalSites;
pub use mixer::Mixer;
pub use phase::{Phase, Update};
pub use simulation::{Progress, Simulation};
pub use site::SiteProgress;
