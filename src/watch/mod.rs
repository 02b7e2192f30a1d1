//! Diagnoses files as they arrive in a folder, and tells when a sensor's state changes.

mod alarms;
mod arrivals;
mod event;
mod folders;
mod notifications;
mod options;
mod sensors;
mod service;
mod store;

pub use event::{Change, Finding, SensorEvent};
pub use options::Watch;
