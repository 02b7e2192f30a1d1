//! Flags that name a file to write.

use std::path::{Path, PathBuf};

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

/// So that `--report` before a recording cannot write over it.
pub fn report_file(text: &str) -> Result<PathBuf, &'static str> {
    let is_page = text.to_lowercase().ends_with(".html");
    is_page.then(|| text.into()).ok_or("the report's name must end in .html")
}
