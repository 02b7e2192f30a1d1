//! Which files in a folder may be recordings.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{labelling, manifest, readers};

// Only what is known not to be a recording is passed over. Any other file reaches the readers,
// which report a format that they do not know.
const OTHER_NAMES: [&str; 8] =
    ["thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found", "license", "licence", "notes"];
const OTHER_EXTENSIONS: [&str; 8] = ["md", "pdf", "doc", "docx", "html", "toml", "yaml", "yml"];

/// Whether a folder's entry is known not to be or to hold a recording.
pub fn is_clutter(path: &Path, is_folder: bool) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let document = name.starts_with("readme") || OTHER_EXTENSIONS.contains(&extension);
    // Excel keeps `~$NAME` beside an open workbook.
    name.starts_with('.')
        || name.starts_with("~$")
        || name == manifest::NAME
        || (name.starts_with(labelling::STEM) && extension == "csv")
        || readers::is_companion(path)
        || OTHER_NAMES.contains(&name.trim_end_matches(".txt"))
        || (document && !is_folder)
}

/// Everything below `folder` but clutter, sorted by name, following links.
pub(super) fn walk(folder: &Path) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    let walker = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    // An editor's lock file is a hidden link to nowhere, which fails before it can be filtered.
    let hidden = |path: &Path| path.file_name().is_some_and(|n| n.as_encoded_bytes()[0] == b'.');
    let wanted = |entry: &DirEntry| !is_clutter(entry.path(), entry.file_type().is_dir());
    walker.into_iter().filter_entry(wanted).filter(move |found| match found {
        Err(error) => error.depth() == 0 || !error.path().is_some_and(hidden),
        Ok(_) => true,
    })
}

/// A named file as it is, or the files in a named folder.
///
/// Whatever cannot be walked stays in the list, as does a folder without recordings, so that
/// reading reports it beside the other files.
pub(super) fn files(path: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if path.is_dir() {
        files.extend(walk(path).filter_map(|found| match found {
            Ok(entry) => (!entry.file_type().is_dir()).then(|| entry.into_path()),
            Err(error) => Some(error.path().unwrap_or(path).to_owned()),
        }));
    }
    if files.is_empty() { vec![path.to_owned()] } else { files }
}

/// A temporary folder with these files; a name that ends in `/` is an empty folder.
#[cfg(test)]
pub(super) fn tree(names: &[&str]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for name in names {
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
        std::fs::create_dir_all(root.path().join(folder)).unwrap();
        if !file.is_empty() {
            std::fs::write(root.path().join(name), "").unwrap();
        }
    }
    root
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_walked_and_named_paths_are_kept() {
        let root = tree(&[
            "in/b.png",
            "in/a/c.csv",
            "in/Thumbs.db",
            "in/README.txt",
            "in/.git/d.png",
            "in/._b.png",
            "empty/",
        ]);
        let paths = |names: &[&str]| names.iter().map(|n| root.path().join(n)).collect::<Vec<_>>();
        assert_eq!(
            paths(&["missing.npy", "in", "empty", "in/README.txt"])
                .iter()
                .flat_map(|path| files(path))
                .collect::<Vec<_>>(),
            paths(&["missing.npy", "in/a/c.csv", "in/b.png", "empty", "in/README.txt"]),
        );
    }

    #[cfg(unix)]
    #[test]
    fn a_broken_link_is_listed_unless_it_is_hidden() {
        let root = tree(&[]);
        for name in ["a.npy", ".#a.npy"] {
            std::os::unix::fs::symlink("nowhere", root.path().join(name)).unwrap();
        }
        assert_eq!(files(root.path()), [root.path().join("a.npy")]);
    }
}
