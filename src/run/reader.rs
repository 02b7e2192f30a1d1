//! Reads a run's recordings, and names all unreadable ones together.

use crate::data::Entry;
use crate::data::encoding::{Encoded, Encoder};
use crate::error::{Error, Result};
use crate::train::Input;
use crate::watcher::Watcher;

pub struct Reader<'a> {
    encoder: Encoder,
    unreadable: Vec<String>,
    watcher: Watcher<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(input: Input, watcher: Watcher<'a>) -> Self {
        Self { encoder: Encoder::new(input), unreadable: Vec::new(), watcher }
    }

    /// The readable ones of `entries`, each of which goes to `keep` in turn.
    pub fn read(
        &mut self,
        entries: &[Entry],
        mut keep: impl FnMut(Encoded) -> Result<()>,
    ) -> Result<Vec<Entry>> {
        let mut readable = Vec::new();
        for chunk in entries.chunks(Encoder::CHUNK) {
            self.watcher.go_on()?;
            let sources: Vec<_> = chunk.iter().map(|entry| &entry.source).collect();
            for (entry, result) in chunk.iter().zip(self.encoder.encode(&sources)) {
                match result {
                    Ok(encoded) => {
                        keep(encoded)?;
                        readable.push(entry.clone());
                    }
                    Err(error) => self.unreadable.push(error.to_string()),
                }
            }
            self.watcher.advance(chunk.len());
        }
        Ok(readable)
    }

    pub fn report(self, skip: bool) -> Result<()> {
        if self.unreadable.is_empty() {
            return Ok(());
        }
        let error = Error::Unreadable(self.unreadable);
        if !skip {
            return Err(error);
        }
        self.watcher.warn(format!("{error}\ngoing on without them"));
        Ok(())
    }
}
