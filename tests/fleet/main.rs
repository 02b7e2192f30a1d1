//! Fleets of real processes around a real nats-server, all on loopback.
//!
//! `SSAFL_SOAK=1` makes the long tests longer: 50 kills, 200 sites and 5,000 updates, and a link that
//! is slow both ways.

#![cfg(unix)]

mod crashes;
mod damage;
mod harness;
mod load;
mod one_model;
mod own_data;
mod refusals;
mod runs;
mod setup;
mod simulation;
mod slow_links;
mod synthetic;

/// The usual size of a test, or its size in a soak.
fn sized<T>(usual: T, soak: T) -> T {
    if std::env::var_os("SSAFL_SOAK").is_some() { soak } else { usual }
}
