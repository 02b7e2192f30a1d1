//! What is known of a recording before it is loaded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ReadOptions;
use super::error::ParseError;
use super::simulator::simulated::Simulated;

/// Where a recording comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// `part` counts from 0, in a file of several recordings.
    File {
        /// Shared by its recordings.
        file: Arc<File>,
        /// Absent in a file of one recording.
        part: Option<usize>,
    },
    /// Drawn when it is read.
    Simulated(Simulated),
}

/// A file and how to read it.
#[derive(Debug, PartialEq)]
pub struct File {
    pub(super) path: PathBuf,
    /// What the flags and the `dataset.toml` files state.
    pub(super) stated: ReadOptions,
    /// `stated` over each way in which training read its files; never empty.
    pub(super) candidates: Vec<ReadOptions>,
    /// The harmless classes, if a `dataset.toml` names them.
    pub(super) harmless: Option<Vec<String>>,
    /// Why its name does not fit the name pattern. That is reported in place of its recordings.
    pub(super) misnamed: Option<ParseError>,
}

impl Source {
    /// A file of one recording, of which nothing is stated.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let (stated, candidates) = (ReadOptions::default(), vec![ReadOptions::default()]);
        let file = Arc::new(File {
            path: path.into(),
            stated,
            candidates,
            harmless: None,
            misnamed: None,
        });
        Self::File { file, part: None }
    }

    /// A file's path, with `#N` for its Nth recording; or a simulated recording's file stem.
    pub fn name(&self) -> String {
        match self {
            Self::File { file, part: None } => file.path.display().to_string(),
            Self::File { file, part: Some(part) } => {
                format!("{}#{}", file.path.display(), part + 1)
            }
            Self::Simulated(simulated) => simulated.name(),
        }
    }

    /// Also if `ssafl synth` wrote it to a file.
    pub fn is_simulated(&self) -> bool {
        let named = |path: &Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"simulated-"))
        };
        self.path().is_none_or(named)
    }

    /// Absent for a simulated recording.
    pub fn path(&self) -> Option<&Path> {
        self.as_file().map(|file| file.path.as_path())
    }

    /// What the flags and the `dataset.toml` files state of it.
    pub fn stated(&self) -> Option<&ReadOptions> {
        self.as_file().map(|file| &file.stated)
    }

    /// The classes that its `dataset.toml` calls harmless.
    pub fn harmless(&self) -> Option<&[String]> {
        self.as_file()?.harmless.as_deref()
    }

    /// Whether its name does not fit the name pattern, so that reading it fails.
    pub fn is_misnamed(&self) -> bool {
        self.as_file().is_some_and(|file| file.misnamed.is_some())
    }

    pub(super) fn as_file(&self) -> Option<&Arc<File>> {
        match self {
            Self::File { file, .. } => Some(file),
            Self::Simulated(_) => None,
        }
    }
}

/// One recording of a data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Where it is read from.
    pub source: Source,
    /// The substation that holds it.
    pub site: String,
    /// `None` for an unlabelled recording.
    pub class: Option<String>,
    /// The sensor or device. A name means the same group at every site.
    pub group: Option<String>,
    /// `YYYY-MM-DD` or `YYYY-MM-DDTHH:MM:SS`, so that text order is time order.
    pub date: Option<String>,
}

/// A file as a folder or a manifest lists it. It gives an entry for each of its recordings.
#[derive(Default)]
pub(super) struct ListedFile {
    pub path: PathBuf,
    /// Only this one of its recordings.
    pub part: Option<usize>,
    /// In a manifest.
    pub line: Option<usize>,
    pub site: Option<String>,
    pub class: Option<String>,
    pub group: Option<String>,
    pub date: Option<String>,
}

/// At most so many of `all`, evenly from first to last.
pub fn spread_over<T>(all: &[T], most: usize) -> impl Iterator<Item = &T> {
    let count = all.len().min(most);
    (0..count).map(move |at| &all[at * all.len() / count])
}

/// The name of a site that has no folder to name it, counting from 0.
pub(super) fn site_name(index: usize) -> String {
    format!("site-{}", index + 1)
}
