//! Instruments' files, from their bytes to the network's input.

mod forms;
mod properties;
mod refusals;
mod writers;

use ssafl::data::{Catalog, Reading};

use super::*;

impl Place {
    /// Reads `bytes` as the file `name`, beside a `dataset.toml` of `stated`.
    fn read(&self, name: &str, bytes: impl AsRef<[u8]>, stated: &str) -> data::Result<Reading> {
        self.write("dataset.toml", stated);
        self.write(name, bytes);
        Catalog::default().gather(&[self.path(name)])?[0].source.read()
    }
}
