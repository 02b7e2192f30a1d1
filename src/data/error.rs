//! What can go wrong with data. Every message ends with the way out.

use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is about data.
pub type Result<T, E = DataError> = std::result::Result<T, E>;

/// Why data cannot be listed or read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DataError {
    /// One file or folder is at fault.
    #[error("{}: {cause}\nhint: {hint}", path.display())]
    Path {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong.
        cause: String,
        /// What to do.
        hint: String,
    },
    /// A setting is malformed, or the recordings cannot satisfy it.
    #[error("{cause}\nhint: {hint}")]
    Setting {
        /// What is wrong.
        cause: String,
        /// What to do.
        hint: String,
    },
}

impl DataError {
    pub(super) fn at(path: &Path, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Path { path: path.to_owned(), cause: cause.into(), hint: hint.into() }
    }

    pub(super) fn setting(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Setting { cause: cause.into(), hint: hint.into() }
    }

    pub(super) fn io(path: &Path, error: &io::Error) -> Self {
        ParseError::of_io(error).at(path)
    }
}

/// What is wrong inside a file. Whoever opened the file adds its name.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ParseError {
    pub cause: String,
    pub hint: String,
}

pub(super) type ParseResult<T> = Result<T, ParseError>;

impl ParseError {
    pub fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: hint.into() }
    }

    pub fn damaged(cause: impl Into<String>) -> Self {
        Self::new(cause, "the file may be damaged or cut short; export or copy it again")
    }

    /// The way out is to state `setting`, a line of TOML.
    pub fn unstated(cause: impl Into<String>, setting: &str) -> Self {
        Self::new(cause, format!("in dataset.toml, set {setting}"))
    }

    pub fn at(self, path: &Path) -> DataError {
        DataError::at(path, self.cause, self.hint)
    }

    fn of_io(error: &io::Error) -> Self {
        use io::ErrorKind::*;
        let hint = match error.kind() {
            NotFound => "check the path, and where it leads if it is a link",
            PermissionDenied => "check its permissions",
            StorageFull => "free some space on the disk",
            UnexpectedEof => return Self::damaged("it ends too soon"),
            InvalidData | InvalidInput => return Self::damaged(error.to_string()),
            _ => "check the path and the disk",
        };
        Self::new(error.to_string(), hint)
    }
}

impl From<io::Error> for ParseError {
    fn from(error: io::Error) -> Self {
        Self::of_io(&error)
    }
}
