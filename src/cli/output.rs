//! A command that writes one file.

use std::path::Path;

use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Output {
    /// Replaces an existing file.
    #[arg(long)]
    force: bool,
}

impl Output {
    pub fn write(&self, path: &Path, content: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let free = self.force || !path.exists();
        ensure!(free, "{} exists\nhint: pass --force to replace it", path.display());
        Ok(ssafl::files::replace(path, &content()?)?)
    }
}
