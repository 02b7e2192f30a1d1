//! Recordings as the network's input.

mod encoder;
mod input;
mod origin;
mod ranks;

pub use encoder::{CHUNK, Encoded, Sample, Thumbnail, encode, read_in_chunks};
pub use input::Input;
pub use origin::{Encoding, Origin, either};
