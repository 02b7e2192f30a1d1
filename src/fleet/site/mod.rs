//! A site of a fleet: the simulation's own rounds, with the coordinator in place of its server.

mod heartbeat;
mod participant;
mod rounds;
mod state;
mod uplink;

pub use participant::Participant;
pub use uplink::Uplink;
