//! Recordings as the network's input.

mod bunching;
mod counts;
mod encoder;
mod input;
mod interference;
mod measurements;
mod origin;
mod profile;
mod quiet;
mod ranks;

pub use encoder::{CHUNK, Encoded, Sample, Thumbnail, encode, encode_to_diagnose, read_in_chunks};
pub use input::Input;
pub use measurements::{Cluster, Measurements};
pub use origin::{Encoding, Origin, either};
pub use profile::Profile;
pub use quiet::Quiet;
