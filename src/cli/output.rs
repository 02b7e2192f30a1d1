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
        Ok(crate::files::replace(path, &content()?)?)
    }
}

/// So that `--report` writes over no recording, and over no page but one of its own.
pub fn report_file(text: &str) -> Result<PathBuf, &'static str> {
    if !text.to_lowercase().ends_with(".html") {
        return Err("the report's name must end in .html");
    }
    let taken = "that file exists, and --report did not write it; name another";
    crate::report::may_replace(text.as_ref()).then(|| text.into()).ok_or(taken)
}
