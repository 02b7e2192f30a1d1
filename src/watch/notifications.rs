//! What the system tells of changes in a folder. It tells nothing of other machines' writes to a
//! network share, and may drop what it cannot queue, so the folders are polled as well.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// Beyond so many, changes are dropped, and the folders are listed again.
const QUEUED: usize = 16_384;

/// What is known of the program that writes a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Unknown,
    /// It has written to the file, and has not closed it.
    Writing,
    /// It has closed the file, or moved it into place.
    Done,
}

/// A path that has changed, and any news of its writer.
pub type Notification = (PathBuf, Option<Writer>);

pub struct Notifications {
    watcher: Option<RecommendedWatcher>,
    sender: SyncSender<Notification>,
    receiver: Receiver<Notification>,
    has_dropped: Arc<AtomicBool>,
}

fn writer(kind: EventKind) -> Option<Writer> {
    match kind {
        EventKind::Access(AccessKind::Close(AccessMode::Write))
        | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Some(Writer::Done),
        // Only Linux also tells when the writer closes the file.
        EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
            Some(Writer::Writing)
        }
        EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any) => Some(Writer::Unknown),
        _ => None,
    }
}

impl Notifications {
    pub fn new() -> Self {
        let (sender, receiver) = sync_channel(QUEUED);
        Self { watcher: None, sender, receiver, has_dropped: Arc::default() }
    }

    /// Begins, or begins again, to hear of `folder` and all below it.
    pub fn listen(&mut self, folder: &Path) -> notify::Result<()> {
        let (sender, has_dropped) = (self.sender.clone(), self.has_dropped.clone());
        let handle = move |event: notify::Result<Event>| {
            // Polling finds what an error hides.
            let Ok(event) = event else { return };
            let (mut is_whole, writer) = (!event.need_rescan(), writer(event.kind));
            for path in event.paths {
                is_whole &= sender.try_send((path, writer)).is_ok();
            }
            has_dropped.fetch_or(!is_whole, Ordering::Relaxed);
        };
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let watcher = RecommendedWatcher::new(handle, Config::default().with_event_kinds(kinds))?;
        self.watcher.insert(watcher).watch(folder, RecursiveMode::Recursive)
    }

    /// Those that are there, or that come first within `time`.
    pub fn within(&self, time: Duration) -> Vec<Notification> {
        let first = self.receiver.recv_timeout(time).into_iter();
        first.chain(self.receiver.try_iter().take(QUEUED)).collect()
    }

    /// Whether some were lost since the last call.
    pub fn has_dropped(&self) -> bool {
        self.has_dropped.swap(false, Ordering::Relaxed)
    }
}
