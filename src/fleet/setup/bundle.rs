//! All that one machine needs to reach its fleet.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::certificates::{Authority, Role};
use crate::error::{Error, Result};
use crate::files;
use crate::fleet::disk;
use crate::fleet::protocol::Id;

const DESCRIPTION: &str = "bundle.json";

/// A site's or the coordinator's certificate and key, and where its servers are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    /// Where its files lie.
    #[serde(skip)]
    pub folder: PathBuf,
    /// For people.
    pub name: String,
    /// In its certificate and its subjects.
    pub id: Id,
    /// The addresses to dial.
    pub servers: Vec<String>,
}

impl Bundle {
    /// The authority's certificate, the holder's, and the holder's key.
    pub fn files(folder: &Path) -> [PathBuf; 3] {
        ["authority.pem", "certificate.pem", "private.key"].map(|name| folder.join(name))
    }

    /// Reads a folder that `ssafl fleet init` or `add` made.
    pub fn open(folder: &Path) -> Result<Self> {
        let lacks = |what: &str| {
            let hint = "pass a whole copy of DIR/sites/NAME, which `ssafl fleet init` made";
            Error::at(folder, format!("has no {what}"), hint)
        };
        let bundle: Self =
            disk::read_json(&folder.join(DESCRIPTION))?.ok_or_else(|| lacks(DESCRIPTION))?;
        for path in Self::files(folder) {
            if !path.exists() {
                return Err(lacks(&path.file_name().unwrap_or_default().to_string_lossy()));
            }
            files::read(&path)?;
        }
        Ok(Self { folder: folder.into(), ..bundle })
    }

    /// Dials these servers instead, if there are any.
    pub fn dialling(self, servers: &[String]) -> Self {
        if servers.is_empty() { self } else { Self { servers: servers.to_vec(), ..self } }
    }

    pub(super) fn write(&self, authority: &Authority) -> Result<()> {
        let [trusted, certificate, key] = Self::files(&self.folder);
        disk::write_private(&trusted, &authority.certificate)?;
        authority.issue(Role::Client(&self.id), &certificate, &key)?;
        disk::write_json(&self.folder.join(DESCRIPTION), self)
    }

    /// Leaves whatever else is in the folder.
    pub(super) fn remove(&self) -> std::io::Result<()> {
        let files = Self::files(&self.folder).into_iter().chain([self.folder.join(DESCRIPTION)]);
        files.filter(|path| path.exists()).try_for_each(std::fs::remove_file)?;
        let _ = std::fs::remove_dir(&self.folder);
        Ok(())
    }
}
