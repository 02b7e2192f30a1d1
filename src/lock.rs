//! One process at a time in a folder.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files::cannot_write;

/// Keeps other processes from working in a folder until it is dropped, or this one ends.
pub struct Lock {
    file: File,
    /// Its file, if the folder was made for it.
    in_new_folder: Option<PathBuf>,
}

impl Lock {
    pub fn take(folder: &Path, name: &str) -> Result<Self> {
        let (path, is_new) = (folder.join(format!(".{name}.lock")), !folder.exists());
        std::fs::create_dir_all(folder).map_err(cannot_write(folder))?;
        let file = File::create(&path).map_err(cannot_write(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { file, in_new_folder: is_new.then_some(path) }),
            Err(TryLockError::WouldBlock) => Err(Error::at(
                folder,
                "another ssafl process is using this folder",
                "stop it, let it finish, or choose another folder",
            )),
            Err(TryLockError::Error(error)) => Err(cannot_write(&path)(error)),
        }
    }
}

impl Drop for Lock {
    /// A job that failed before it wrote anything leaves no folder.
    fn drop(&mut self) {
        if let Some(path) = &self.in_new_folder
            && let Some(folder) = path.parent()
            && folder.read_dir().is_ok_and(|entries| entries.count() == 1)
        {
            let _ = std::fs::remove_file(path).and_then(|()| std::fs::remove_dir(folder));
        }
        // Closing would not do while a child that another thread is starting shares the file.
        let _ = self.file.unlock();
    }
}
