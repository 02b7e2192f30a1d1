//! Recordings: reading them, finding them in folders, splitting them and simulating them.

mod deal;
mod entry;
mod error;
mod folder;
mod name_pattern;
mod picture;
mod readers;
mod recording;
pub mod simulator;
mod split;
mod walk;

pub use deal::deal;
pub use entry::{Entry, Source};
pub use error::{DataError, Result};
pub use folder::{UNLABELED, scan};
pub use name_pattern::NamePattern;
pub use picture::Picture;
pub use readers::{read, write_npy};
pub use recording::{Recording, Sequence};
pub use split::{Held, Part, Split, split};
pub use walk::files;
