//! The small files in which a fleet keeps its state.

use std::fs::{File, TryLockError};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::files::{self, cannot_write};
use crate::json;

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

/// Keeps other processes from working in `folder` until the file is dropped or this one ends.
pub fn lock(folder: &Path, name: &str) -> Result<File> {
    let path = folder.join(format!(".{name}.lock"));
    std::fs::create_dir_all(folder).map_err(cannot_write(folder))?;
    let file = File::create(&path).map_err(cannot_write(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::at(
            folder,
            "another ssafl process is using this folder",
            "stop it, or let it finish",
        )),
        Err(TryLockError::Error(error)) => Err(cannot_write(&path)(error)),
    }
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
