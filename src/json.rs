//! State in JSON files. `hint` is the way out where one is damaged.

use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::files;

pub fn pretty(value: &impl Serialize) -> String {
    format!("{:#}\n", serde_json::json!(value))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, pretty(value).as_bytes())
}

/// Nothing if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path, hint: &str) -> Result<Option<T>> {
    if std::fs::metadata(path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(None);
    }
    serde_json::from_slice(&files::read(path)?).map_err(|error| Error::at(path, error, hint))
}

/// Every value in the file.
pub fn read_lines<T: DeserializeOwned>(path: &Path, hint: &str) -> Result<Vec<T>> {
    let bytes = files::read(path)?;
    let values: Result<_, _> = serde_json::Deserializer::from_slice(&bytes).into_iter().collect();
    values.map_err(|error| Error::at(path, error, hint))
}
