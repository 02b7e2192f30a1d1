//! What can stop the pipeline.

use std::fmt::Display;
use std::path::Path;

use crate::data::DataError;
use crate::kernels::{DeviceError, MissingTensor};

/// A result whose error is the pipeline's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. A message gives the cause, and then the fix on a line that starts with
/// `hint:`. A hint puts the settings and the calls that it names in backticks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device could not do its work.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// A recording or a data folder cannot be used.
    #[error(transparent)]
    Data(#[from] DataError),
    /// A setting, a file or a folder cannot be used.
    #[error("{cause}\nhint: {hint}")]
    Invalid {
        /// What is wrong, and where.
        cause: String,
        /// How to fix it.
        hint: String,
    },
    /// The pretrained weights could not be fetched.
    #[error(
        "cannot download {url}: {cause}\nhint: download it on another machine and set `weights` \
         to that file, or set `weights` to none to start from random weights, which is less accurate"
    )]
    Download {
        /// The file's address.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// The message of each recording that cannot be used.
    #[error("{} of the recordings cannot be used\n{}", .0.len(), .0.join("\n"))]
    Unreadable(Vec<String>),
    /// The loss or the tensor of this name became NaN or infinite.
    #[error(
        "training diverged: {0} is no longer a finite number\n\
         hint: the last good checkpoint is kept; start again with a lower `learning_rate`"
    )]
    Diverged(String),
    /// The job's watcher asked it to stop.
    #[error("stopped on request")]
    Stopped,
}

impl From<MissingTensor> for Error {
    fn from(missing: MissingTensor) -> Self {
        Self::invalid(missing, "check that the file is for this backbone")
    }
}

impl Error {
    pub(crate) fn invalid(cause: impl Display, hint: impl Display) -> Self {
        Self::Invalid { cause: cause.to_string(), hint: hint.to_string() }
    }

    pub(crate) fn at(path: &Path, cause: impl Display, hint: impl Display) -> Self {
        Self::invalid(format!("{}: {cause}", path.display()), hint)
    }
}
