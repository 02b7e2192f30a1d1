//! Instruments' files, from their bytes to the network's input.

mod containers;
mod forms;
mod hints;
mod names;
mod pictures;
mod properties;
mod pulse_lists;
mod refusals;
mod writers;

use ssafl::data::{Catalog, Reading};

use super::*;

impl Place {
    /// Reads `bytes` as the file `name`, beside a `dataset.toml` of `stated`.
    fn read(&self, name: &str, bytes: impl AsRef<[u8]>, stated: &str) -> data::Result<Reading> {
        Ok(self.read_all(name, bytes, stated)?.remove(0))
    }

    /// Each of its recordings.
    fn read_all(
        &self,
        name: &str,
        bytes: impl AsRef<[u8]>,
        stated: &str,
    ) -> data::Result<Vec<Reading>> {
        self.write("dataset.toml", stated);
        self.write(name, bytes);
        let entries = Catalog::default().gather(&[self.path(name)])?;
        entries.iter().map(|entry| entry.source.read()).collect()
    }

    fn refusal(&self, name: &str, bytes: impl AsRef<[u8]>, stated: &str) -> String {
        self.read(name, bytes, stated).map(|read| read.notes).unwrap_err().to_string()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text}");
}

#[track_caller]
fn assert_notes(read: &Reading, part: &str) {
    assert_has(&read.notes.join("; "), part);
}
