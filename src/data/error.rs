//! What can go wrong with data. Every message ends with the way out.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = DataError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum DataError {
    /// One file or folder is at fault.
    #[error("{}: {cause}\nhint: {hint}", path.display())]
    Path { path: PathBuf, cause: String, hint: String },
    /// A setting is malformed, or the recordings cannot satisfy it.
    #[error("{cause}\nhint: {hint}")]
    Setting { cause: String, hint: String },
}

impl DataError {
    pub(super) fn at(path: &Path, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Path { path: path.to_owned(), cause: cause.into(), hint: hint.into() }
    }

    pub(super) fn setting(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Setting { cause: cause.into(), hint: hint.into() }
    }

    pub(super) fn io(path: &Path, error: &io::Error) -> Self {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => "check the path, and where it leads if it is a link",
            io::ErrorKind::PermissionDenied => "check its permissions",
            io::ErrorKind::StorageFull => "free some space on the disk",
            _ => "check the path and the disk",
        };
        Self::at(path, error.to_string(), hint)
    }
}
