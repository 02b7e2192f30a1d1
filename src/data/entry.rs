//! What is known of a recording before it is loaded.

use std::path::PathBuf;

use super::simulator::Simulated;
use super::{Recording, Result, read};

/// Where a recording comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File(PathBuf),
    Simulated(Simulated),
}

impl Source {
    pub fn load(&self) -> Result<Recording> {
        match self {
            Self::File(path) => read(path),
            Self::Simulated(simulated) => Ok(Recording::Sequence(simulated.sequence())),
        }
    }

    /// A file's path, or a simulated recording's file stem.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Simulated(simulated) => simulated.name(),
        }
    }
}

/// One recording of a data set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub source: Source,
    pub site: String,
    /// `None` for an unlabelled recording.
    pub class: Option<String>,
    /// The sensor or device. A name means the same group at every site.
    pub group: Option<String>,
    /// `YYYY-MM-DD` or `YYYY-MM-DDTHH:MM:SS`, so that text order is time order.
    pub date: Option<String>,
}

/// The name of a site that has no folder to name it, counting from 0.
pub(super) fn site_name(index: usize) -> String {
    format!("site-{}", index + 1)
}
