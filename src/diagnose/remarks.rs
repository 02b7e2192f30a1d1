//! Warnings about recordings, gathered so that each is given once.

use std::collections::BTreeMap;

use crate::watcher::Event;

/// Warnings about recordings, each with the first file and the number that it applies to.
#[derive(Default)]
pub struct Remarks(BTreeMap<String, (String, usize)>);

impl Remarks {
    pub fn add(&mut self, file: &str, warning: Option<&str>) {
        if let Some(warning) = warning {
            self.0.entry(warning.to_owned()).or_insert_with(|| (file.to_owned(), 0)).1 += 1;
        }
    }

    pub fn warnings(self) -> impl Iterator<Item = Event> {
        self.0.into_iter().map(|(warning, (file, count))| {
            let others =
                if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
            Event::Warning(format!("{file}{others}: {warning}"))
        })
    }
}
