//! Whole files: read, removed, and replaced all at once or not at all.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};

/// Writes beside `path` and renames, so that a crash leaves the old file or the new one.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_with_mode(path, bytes, 0o666)
}

/// As [`replace`], with these Unix permissions from the file's first moment.
pub fn replace_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    #[cfg(not(unix))]
    let _ = mode;
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| options.open(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        // Keeps the order of renames through a power cut, on systems that can sync a folder.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    };
    write().map_err(cannot_write(path))
}

pub fn cannot_write(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::at(path, error, "check the folder's permissions and free space")
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::at(path, error, "check the path and permissions"))
}

/// One that is missing is removed already.
pub fn remove(path: &Path) -> Result<()> {
    unless_missing(path, std::fs::remove_file(path))
}

pub fn remove_folder(path: &Path) -> Result<()> {
    unless_missing(path, std::fs::remove_dir_all(path))
}

fn unless_missing(path: &Path, removed: std::io::Result<()>) -> Result<()> {
    match removed {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(Error::at(path, error, "check that --out is a folder that you may write to"))
        }
        _ => Ok(()),
    }
}
