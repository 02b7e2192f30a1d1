//! The JSON files in which a comparison keeps what it has done.

use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::files;

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, format!("{:#}\n", serde_json::json!(value)).as_bytes())
}

/// Nothing if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    Ok(read_lines(path)?.pop())
}

/// Every value in the file.
pub fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let hint = "delete this file, or start again with --force";
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| Error::at(path, error, hint))?,
    };
    let values: Result<_, _> = serde_json::Deserializer::from_slice(&bytes).into_iter().collect();
    values.map_err(|error| Error::at(path, error, hint))
}

pub fn remove_folder(path: &Path) -> Result<()> {
    match std::fs::remove_dir_all(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(files::cannot_write(path)(error)),
        _ => Ok(()),
    }
}
