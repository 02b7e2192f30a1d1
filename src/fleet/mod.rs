//! Federation between machines. This module only carries the updates, over NATS JetStream; the
//! sites and the server are the simulation's own.
//!
//! `ssafl fleet` sets a fleet up and serves it. A program takes part with a [`Participant`], or
//! speaks the [`protocol`] itself through an [`Uplink`].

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
pub(crate) use coordinator::{Coordinator, Status, replay};
pub use setup::Bundle;
pub(crate) use setup::Fleet;
pub use site::{Participant, Uplink};
