//! Whole files: read, removed, and replaced all at once or not at all.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};

/// How the name of a file begins while it is being written.
const TEMPORARY: &str = ".ssafl-tmp-";

/// Writes beside `path` and renames, so that a crash leaves the old file or the new one.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_by(path, |out| out.write_all(bytes))
}

/// As [`replace`], with these Unix permissions from the file's first moment.
pub fn replace_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    replace_with(path, mode, |out| out.write_all(bytes))
}

/// As [`replace`], for content that is written piece by piece.
pub fn replace_by(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    replace_with(path, 0o666, fill)
}

fn replace_with(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    #[cfg(not(unix))]
    let _ = mode;
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY)
            .make_in(folder, |path| options.open(path))?;
        let mut out = BufWriter::new(&mut file);
        fill(&mut out).and_then(|()| out.flush())?;
        drop(out);
        file.as_file().sync_all()?;
        // Not tempfile's `persist`: on Windows that fails while any reader has `path` open.
        let mut written = file.into_temp_path();
        rename(&written, path)?;
        written.disable_cleanup(true);
        // Keeps the order of renames through a power cut, on systems that can sync a folder.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    };
    write().map_err(cannot_write(path))
}

/// Removes what killed processes were writing in `folder`. Only its lock's holder may do so.
pub fn remove_temporaries(folder: &Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(TEMPORARY) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Replaces `to`, even while it is being read.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    once_free(|| std::fs::rename(from, to))
}

/// On Windows, a program such as a virus scanner can lock a file by reading it. This waits for
/// up to 4 s.
fn once_free(mut change: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    let is_locked = |error: &io::Error| {
        // ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION.
        cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32 | 33))
            || error.kind() == ErrorKind::ResourceBusy
    };
    for attempt in 0..12 {
        match change() {
            Err(error) if is_locked(&error) => {
                std::thread::sleep(Duration::from_millis(1 << attempt))
            }
            result => return result,
        }
    }
    change()
}

pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    let hint = "check the folder's permissions and free space, and close any program that has the file open";
    move |error| Error::at(path, error, hint)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::at(path, error, "check the path and permissions"))
}

/// One that is missing is removed already.
pub fn remove(path: &Path) -> Result<()> {
    unless_missing(path, once_free(|| std::fs::remove_file(path)))
}

pub fn remove_folder(path: &Path) -> Result<()> {
    unless_missing(path, once_free(|| std::fs::remove_dir_all(path)))
}

fn unless_missing(path: &Path, removed: io::Result<()>) -> Result<()> {
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(cannot_write(path)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_and_removed_while_it_is_being_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("status.json");
        replace(&path, b"old").unwrap();
        let reader = File::open(&path).unwrap();
        replace(&path, b"new").unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "old");
        let reader = File::open(&path).unwrap();
        remove(&path).unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "new");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_lock_is_waited_for_and_other_errors_are_not() {
        let attempts = |kind: ErrorKind| {
            let mut count = 0;
            let result = once_free(|| {
                count += 1;
                if count < 4 { Err(kind.into()) } else { Ok(()) }
            });
            (count, result.is_ok())
        };
        assert_eq!(attempts(ErrorKind::ResourceBusy), (4, true));
        assert_eq!(attempts(ErrorKind::StorageFull), (1, false));
    }
}
