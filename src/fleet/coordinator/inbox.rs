//! The chunks of updates that are not whole yet. They wait on disk, so that slow sites cost no
//! memory. Nothing here is synced: after a power cut the digest fails, and the site sends again.

use std::path::PathBuf;

use crate::error::Result;
use crate::files::{self, cannot_write};
use crate::fleet::disk;
use crate::fleet::protocol::{CHUNK, ChunkHeader, Id};

pub struct Inbox(pub PathBuf);

impl Inbox {
    pub fn received(&self, update: &Id) -> Vec<usize> {
        let files = std::fs::read_dir(self.0.join(update.as_str())).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect()
    }

    /// Returns the whole update if this chunk completes it. That chunk is never stored, so after a
    /// crash it is still missing, and its next delivery completes the update again.
    pub fn add(&self, chunk_header: &ChunkHeader, chunk: &[u8]) -> Result<Option<Vec<u8>>> {
        let (folder, received) =
            (self.0.join(chunk_header.update.as_str()), self.received(&chunk_header.update));
        let path = |index: usize| folder.join(index.to_string());
        if (0..chunk_header.count)
            .any(|index| index != chunk_header.index && !received.contains(&index))
        {
            let partial = folder.join("partial");
            let write = || {
                std::fs::create_dir_all(&folder)?;
                std::fs::write(&partial, chunk)?;
                files::rename(&partial, &path(chunk_header.index))
            };
            return write().map(|()| None).map_err(cannot_write(&folder));
        }
        let mut whole = Vec::with_capacity(chunk_header.count * CHUNK);
        for index in 0..chunk_header.count {
            match index == chunk_header.index {
                true => whole.extend_from_slice(chunk),
                false => whole.extend(files::read(&path(index))?),
            }
        }
        Ok(Some(whole))
    }

    pub fn forget(&self, update: &Id) {
        disk::sweep(&self.0, |name| name != update.as_str());
    }
}
