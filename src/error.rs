//! What can stop the pipeline. Every message names the cause and the way out.

use std::fmt::Display;
use std::path::Path;

use crate::data::DataError;
use crate::kernels::{DeviceError, MissingTensor};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error("{cause}\nhint: {hint}")]
    Invalid { cause: String, hint: String },
    #[error(
        "cannot download {url}: {cause}\nhint: fetch that file elsewhere and pass --weights FILE, \
         or start from random weights, which is less accurate, with --weights none"
    )]
    Download { url: String, cause: String },
    #[error("{} of the recordings cannot be used\n{}", .0.len(), .0.join("\n"))]
    Unreadable(Vec<String>),
    #[error(
        "training diverged: {0} is no longer a finite number\n\
         hint: the last good checkpoint is kept; start again with a lower learning_rate"
    )]
    Diverged(String),
    #[error("stopped on request")]
    Stopped,
}

impl From<MissingTensor> for Error {
    fn from(missing: MissingTensor) -> Self {
        Self::invalid(missing, "check that the file is for this backbone")
    }
}

impl Error {
    pub fn invalid(cause: impl Display, hint: impl Display) -> Self {
        Self::Invalid { cause: cause.to_string(), hint: hint.to_string() }
    }

    pub fn at(path: &Path, cause: impl Display, hint: impl Display) -> Self {
        Self::invalid(format!("{}: {cause}", path.display()), hint)
    }
}
