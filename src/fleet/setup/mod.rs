//! Setting a fleet up: its certificate authority, its servers' configuration and its sites' bundles.

mod bundle;
mod certificates;
mod folder;
mod host;
mod nats_config;

pub use bundle::Bundle;
pub use certificates::SERVER_NAME;
pub use folder::Fleet;
pub use nats_config::CONFIG;
