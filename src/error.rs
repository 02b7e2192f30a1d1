//! What can stop the pipeline.

use std::cmp::Reverse;
use std::fmt::Display;
use std::path::Path;

use itertools::Itertools;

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
    /// The message of each recording that cannot be used. Many are shown as a summary.
    #[error("{} of the recordings cannot be used\n{}", .0.len(), summary(.0))]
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

/// Every message, or where they are many, the first few of each fix.
fn summary(messages: &[String]) -> String {
    const ALL_UP_TO: usize = 30;
    const FIXES: usize = 10;
    const EXAMPLES: usize = 3;
    if messages.len() <= ALL_UP_TO {
        return messages.join("\n");
    }
    let groups = messages.iter().into_group_map_by(|text| text.split("\nhint: ").nth(1));
    let groups = groups.into_iter().sorted_by_key(|(fix, all)| (Reverse(all.len()), *fix));
    let (mut lines, mut counted) = (Vec::new(), 0);
    for (_, alike) in groups.take(FIXES) {
        lines.extend(alike.iter().take(EXAMPLES).map(ToString::to_string));
        if alike.len() > EXAMPLES {
            lines.push(format!("and {} more like these", alike.len() - EXAMPLES));
        }
        counted += alike.len();
    }
    if counted < messages.len() {
        lines.push(format!("and {} others", messages.len() - counted));
    }
    lines.join("\n") + "\n`ssafl inspect` with the same paths names every file that cannot be read"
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
