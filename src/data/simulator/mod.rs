//! The simulator: defects, noise and the instrument that records them.
//!
//! A [`Scene`] holds all three, and gives a sequence, a pattern and the truth about them.
//! [`sample`] draws from all that the simulator knows. [`fleet`] and [`balanced`] set it to the
//! paper's monitor, sites and classes.

mod defect;
mod emission;
mod fleet;
mod instrument;
mod noise;
mod plot;
mod sample;
mod sampling;
mod scene;
mod sequence;
pub(super) mod simulated;
mod substation;
mod visibility;

pub use defect::Defect;
pub use fleet::{balanced, fleet};
pub use plot::picture;
pub use sample::sample;
pub(crate) use sampling::Sampling;
pub use scene::{Scene, SourceTruth, Truth};
pub use simulated::Simulated;
pub use substation::SITES;
