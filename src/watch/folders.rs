//! Finds the files that are new or have changed, at a cost that does not grow with the old ones.
//!
//! A new file changes its folder's time, so a poll looks at the folders, and lists only those that
//! have changed. A file that is rewritten in place does not, so a slow sweep goes over all files.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, Metadata, ReadDir};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Bound::{Excluded, Unbounded};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::data::is_clutter;

/// In one poll, which keeps an idle watch under a hundredth of a core.
const FOLDERS_POLLED: usize = 256;
const FILES_SWEPT: usize = 32;
/// A folder's time may be this coarse, so it is listed once more after that.
const COARSEST_TIME: Duration = Duration::from_millis(2100);
/// In a larger folder, a listing looks only at new names.
const SMALL_FOLDER: usize = 1000;
/// How programs name a file until it is whole.
const UNFINISHED: [&str; 6] = ["tmp", "temp", "part", "partial", "filepart", "crdownload"];

/// What changes when a file is written.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub bytes: u64,
    pub modified: SystemTime,
}

impl Stamp {
    fn new(metadata: &Metadata) -> Self {
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self { bytes: metadata.len(), modified }
    }

    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|metadata| Self::new(&metadata))
    }
}

#[derive(Default)]
struct Folder {
    /// As it was when it was last listed; absent if that failed.
    stamp: Option<Stamp>,
    /// Whether the system has told of a change since the last poll.
    was_notified: bool,
    list_again: Option<Instant>,
    /// Hashes of each name and of its stamp.
    entries: HashMap<u64, u64>,
}

pub struct Folders {
    root: PathBuf,
    /// The watch's own folder, which may lie in the root. It is canonical.
    own: PathBuf,
    all: BTreeMap<PathBuf, Folder>,
    hasher: RandomState,
    polled: PathBuf,
    swept: (PathBuf, Option<ReadDir>),
    /// The files that are new or have changed, until they are taken.
    pub changed: Vec<(PathBuf, Stamp)>,
    /// The folders that can no longer be listed, until they are taken.
    pub lost: Vec<(PathBuf, io::Error)>,
}

impl Folders {
    /// Every file that is in `root` counts as new.
    pub fn new(root: &Path, own: PathBuf) -> Self {
        let mut folders = Self {
            root: root.into(),
            own,
            all: BTreeMap::new(),
            hasher: RandomState::new(),
            polled: PathBuf::new(),
            swept: (PathBuf::new(), None),
            changed: Vec::new(),
            lost: Vec::new(),
        };
        folders.list(root);
        folders
    }

    pub fn has_root(&self) -> bool {
        self.all.get(&self.root).is_some_and(|root| root.stamp.is_some())
    }

    /// The system has told of a change to `path`.
    pub fn notice(&mut self, path: &Path) {
        if let Some(folder) = path.parent().and_then(|parent| self.all.get_mut(parent)) {
            folder.was_notified = true;
            self.look(path);
        }
    }

    /// So that the file counts as new when it is next met.
    pub fn forget(&mut self, path: &Path) {
        if let Some((parent, name)) = path.parent().zip(path.file_name())
            && let Some(folder) = self.all.get_mut(parent)
        {
            folder.entries.remove(&self.hasher.hash_one(name));
        }
    }

    /// After the system has dropped changes.
    pub fn list_all_again(&mut self) {
        self.all.values_mut().for_each(|folder| folder.list_again = Some(Instant::now()));
    }

    pub fn poll(&mut self) {
        for _ in 0..self.all.len().min(FOLDERS_POLLED) {
            self.polled = self.after(&self.polled);
            let Some(folder) = self.all.get_mut(&self.polled) else { continue };
            let stamp = Stamp::of(&self.polled).ok();
            // Where the system tells of each file, a large folder need not be listed for them.
            if std::mem::take(&mut folder.was_notified) && folder.entries.len() > SMALL_FOLDER {
                folder.stamp = folder.stamp.and(stamp);
            }
            let is_due = folder.list_again.take_if(|at| *at <= Instant::now()).is_some();
            if is_due || stamp.is_none() || stamp != folder.stamp {
                self.list(&self.polled.clone());
            }
        }
        for _ in 0..FILES_SWEPT {
            match self.swept.1.as_mut().and_then(Iterator::next) {
                Some(Ok(entry)) => self.look(&entry.path()),
                _ => {
                    let next = self.after(&self.swept.0);
                    let (entries, has_ended) = (fs::read_dir(&next).ok(), next == self.root);
                    self.swept = (next, entries);
                    if has_ended {
                        break;
                    }
                }
            }
        }
    }

    /// The next folder, and after the last the first.
    fn after(&self, folder: &Path) -> PathBuf {
        let next = self.all.range::<Path, _>((Excluded(folder), Unbounded)).next();
        next.map_or(&self.root, |(path, _)| path).clone()
    }

    fn list(&mut self, path: &Path) {
        let is_new = !self.all.contains_key(path);
        let folder = self.all.entry(path.into()).or_default();
        let listed = Stamp::of(path).and_then(|stamp| Ok((stamp, fs::read_dir(path)?)));
        let (stamp, entries) = match listed {
            Ok(listed) => listed,
            Err(error) if error.kind() == io::ErrorKind::NotFound && path != self.root => {
                self.all.remove(path);
                return;
            }
            Err(error) => {
                if folder.stamp.take().is_some() || is_new {
                    self.lost.push((path.into(), error));
                }
                return;
            }
        };
        if folder.stamp.replace(stamp) != Some(stamp) {
            folder.list_again = Some(Instant::now() + COARSEST_TIME);
        }
        // Made anew, which forgets the files that have gone.
        let known = std::mem::take(&mut folder.entries);
        let (mut kept, mut names) = (HashMap::with_capacity(known.len()), Vec::new());
        for name in entries.flatten().map(|entry| entry.file_name()) {
            let key = self.hasher.hash_one(name.as_os_str());
            kept.extend(known.get(&key).map(|&stamp| (key, stamp)));
            if known.len() <= SMALL_FOLDER || !known.contains_key(&key) {
                names.push(name);
            }
        }
        folder.entries = kept;
        names.into_iter().for_each(|name| self.look(&path.join(name)));
    }

    fn look(&mut self, path: &Path) {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return };
        let (key, found) = (self.hasher.hash_one(name), fs::metadata(path));
        let Some(Folder { entries, .. }) = self.all.get_mut(parent) else { return };
        match found {
            Err(_) => drop(entries.remove(&key)),
            Ok(metadata) if metadata.is_dir() => {
                if !self.all.contains_key(path) && !is_clutter(path, true) && self.is_another(path)
                {
                    self.list(path);
                }
            }
            Ok(metadata) => {
                let stamp = Stamp::new(&metadata);
                let hash = self.hasher.hash_one(stamp);
                if entries.insert(key, hash) != Some(hash) && is_wanted(path) {
                    self.changed.push((path.into(), stamp));
                }
            }
        }
    }

    /// Whether a folder is neither the watch's own nor a link to one above it.
    fn is_another(&self, folder: &Path) -> bool {
        let Ok(target) = folder.canonicalize() else { return false };
        let above = folder.ancestors().skip(1).filter_map(|above| above.canonicalize().ok());
        target != self.own && !(folder.is_symlink() && { above }.any(|it| it.starts_with(&target)))
    }
}

/// Whether a file may be a recording.
pub fn is_wanted(file: &Path) -> bool {
    let is_unfinished =
        |extension: &OsStr| UNFINISHED.iter().any(|it| extension.eq_ignore_ascii_case(it));
    !is_clutter(file, false) && !file.extension().is_some_and(is_unfinished)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn polled(folders: &mut Folders, polls: usize) -> Vec<String> {
        (0..polls).for_each(|_| folders.poll());
        let name = |(path, _): (PathBuf, _)| path.file_name().unwrap().display().to_string();
        let mut names: Vec<_> = folders.changed.drain(..).map(name).collect();
        names.sort();
        names
    }

    /// As on a network share.
    #[test]
    fn polling_alone_finds_new_and_rewritten_files_and_outlasts_the_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let (root, away) = (scratch.path().join("in"), scratch.path().join("away"));
        let write = |name: &str, text: &str| fs::write(root.join(name), text).unwrap();
        fs::create_dir_all(root.join("state")).unwrap();
        (0..=SMALL_FOLDER).for_each(|number| write(&format!("{number}.npy"), ""));
        write("state/own.npy", "");
        #[cfg(unix)]
        std::os::unix::fs::symlink("..", root.join("circle")).unwrap();
        let mut folders = Folders::new(&root, root.join("state").canonicalize().unwrap());
        assert_eq!(polled(&mut folders, 1).len(), SMALL_FOLDER + 1);

        fs::create_dir(root.join("bay")).unwrap();
        ["bay/a.npy", "b.npy", "c.npy.part", ".d.npy"].iter().for_each(|name| write(name, ""));
        folders.list_all_again();
        assert_eq!(polled(&mut folders, 2), ["a.npy", "b.npy"]);
        write("7.npy", "rewritten");
        assert_eq!(polled(&mut folders, 2 * SMALL_FOLDER / FILES_SWEPT), ["7.npy"]);

        folders.swept.1 = None;
        fs::rename(&root, &away).unwrap();
        assert!(polled(&mut folders, 3).is_empty() && !folders.has_root());
        assert_eq!(folders.lost.len(), 1);
        fs::write(away.join("e.npy"), "").unwrap();
        fs::rename(&away, &root).unwrap();
        assert!(polled(&mut folders, 2).contains(&"e.npy".into()) && folders.has_root());
    }
}
