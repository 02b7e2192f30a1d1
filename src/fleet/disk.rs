//! The small files in which a fleet keeps its state.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::{files, json};

/// Only the owner may read it.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    files::replace_with_mode(path, text.as_bytes(), 0o600)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_private(path, &json::pretty(value))
}

/// Nothing if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    json::read(path, "it is damaged or from another release; restore it from a copy")
}

/// Removes what `folder` holds except the names to `keep`. What resists goes at the next sweep.
pub fn sweep(folder: &Path, keep: impl Fn(&str) -> bool) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if !keep(&entry.file_name().to_string_lossy()) {
            let path = entry.path();
            let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
        }
    }
}
