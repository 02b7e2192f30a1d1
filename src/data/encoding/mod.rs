//! Recordings as the network's input.

mod encoder;
mod origin;

pub use encoder::{Encoded, Encoder};
pub use origin::{Encoding, Origin, either};
