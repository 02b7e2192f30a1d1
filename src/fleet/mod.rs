//! Federation between machines. NATS JetStream is the queue; the sites, the aggregator and the mixer
//! are those of [`crate::federation`].

mod connection;
mod coordinator;
pub mod difference;
mod disk;
mod id;
pub mod protocol;
mod setup;
mod site;
mod waiting;

pub use connection::{Connection, Failure, runtime};
pub use coordinator::{Coordinator, Record, SiteStatus, Status, replay};
pub use setup::{Bundle, Fleet, Host};
pub use site::{Participant, Uplink};
