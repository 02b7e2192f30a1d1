//! The coordinator: the paper's server, with JetStream as its queue.

mod endpoint;
mod inbox;
mod nats_server;
mod options;
mod queue;
mod replay;
mod run;
mod serve;
mod state;
mod status;
mod store;

pub use options::Coordinator;
pub use replay::replay;
pub use status::Status;
