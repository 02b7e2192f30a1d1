//! The paper's four steps for any number of sites.
//!
//! [`Server`] decides which phase follows which and mixes the updates; [`Sites`] prepares a phase and
//! trains its rounds. All that is learnt is decided by those two. [`Simulation`] connects them in one
//! process, and a fleet connects them over a network.

mod aggregator;
mod anchors;
mod contradiction;
mod drift;
mod features;
mod phase;
mod server;
mod simulation;
mod site;
mod sites;
mod transfer;
mod update;

pub use aggregator::Aggregator;
#[cfg(feature = "fleet")]
pub use contradiction::Examinations;
pub use contradiction::{CONTRADICTS, OUTVOTED, RecentLoss};
#[cfg(feature = "fleet")]
pub use drift::GRADIENT;
pub use features::Pretrained;
pub use phase::Phase;
pub use server::{Server, Step};
pub use simulation::{Progress, Simulation};
pub use site::SiteProgress;
pub use sites::Sites;
pub use update::Update;
#[cfg(feature = "fleet")]
pub use update::{Change, is_statistic};
