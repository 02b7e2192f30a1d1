//! A data folder: `SITE/CLASS/file` for several sites, or `CLASS/file` for one.

use std::fs;
use std::path::{Path, PathBuf};

use super::entry::ListedFile;
use super::names::{UNLABELED, USUAL_CLASSES, class_name, class_of};
use super::walk::walk;
use super::{DataError, Result};

const LAYOUTS: &str = "arrange all recordings as DATA/CLASS/file or all as DATA/SITE/CLASS/file, \
                       with `unlabeled` for an unknown class, or list them in a manifest";

/// Lists a data folder's files, sorted by path, without opening them.
pub(super) fn list(folder: &Path) -> Result<Vec<ListedFile>> {
    let listing = Listing::of(folder)?;
    let several_sites = listing.has_sites(folder)?;
    for top in &listing.folders {
        listing.check_folder(top, several_sites)?;
    }
    // Shown with stand-ins, several such names would look alike.
    let above =
        listing.files.iter().flat_map(|(path, depth)| path.ancestors().take(*depth).skip(1));
    if let Some(path) =
        above.into_iter().find(|path| path.file_name().is_some_and(|name| name.to_str().is_none()))
    {
        let cause =
            format!("the folder's name {:?} is not UTF-8", path.file_name().unwrap_or_default());
        return Err(DataError::at(
            path,
            cause,
            "rename it, or unpack its archive again with the names' encoding stated",
        ));
    }
    let row = |(path, _): (PathBuf, usize)| {
        let above = |levels| name(path.ancestors().nth(levels).unwrap_or(folder));
        let (site, class) = (several_sites.then(|| above(2)), class_of(&above(1)));
        ListedFile { path, site, class, ..ListedFile::default() }
    };
    Ok(listing.files.into_iter().map(row).collect())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

struct Listing {
    /// The folders directly inside.
    folders: Vec<PathBuf>,
    /// Every file, with its depth: 1 is directly inside.
    files: Vec<(PathBuf, usize)>,
}

impl Listing {
    fn of(folder: &Path) -> Result<Self> {
        if !fs::metadata(folder).map_err(|error| DataError::io(folder, &error))?.is_dir() {
            return Err(DataError::at(folder, "not a folder", LAYOUTS));
        }
        let mut listing = Self { folders: Vec::new(), files: Vec::new() };
        for found in walk(folder) {
            let found = found.map_err(|error| {
                let path = error.path().unwrap_or(folder);
                match error.io_error() {
                    Some(error) => DataError::io(path, error),
                    None => DataError::at(path, "the link leads back to itself", "remove it"),
                }
            })?;
            match (found.file_type().is_dir(), found.depth()) {
                (false, depth) => listing.files.push((found.into_path(), depth)),
                (true, 1) => listing.folders.push(found.into_path()),
                (true, _) => {}
            }
        }
        Ok(listing)
    }

    fn has_sites(&self, folder: &Path) -> Result<bool> {
        if let Some((path, depth)) = self.files.iter().find(|(_, depth)| !matches!(depth, 2 | 3)) {
            let cause = if *depth == 1 { "not in a class's folder" } else { "nested too deep" };
            return Err(DataError::at(path, format!("the file is {cause}"), LAYOUTS));
        }
        let first_at = |wanted| self.files.iter().find(|&&(_, depth)| depth == wanted);
        match (first_at(2), first_at(3)) {
            (None, None) => Err(DataError::at(folder, "the folder holds no recordings", LAYOUTS)),
            (Some((shallow, _)), Some((deep, _))) => {
                let (shallow, deep) = (shallow.display(), deep.display());
                let cause = format!("the two layouts are mixed: compare {shallow} with {deep}");
                Err(DataError::at(folder, cause, LAYOUTS))
            }
            (_, deep) => Ok(deep.is_some()),
        }
    }

    /// Checks a folder that is a site's, or else a class's.
    fn check_folder(&self, folder: &Path, is_site: bool) -> Result<()> {
        let class = class_name(&name(folder));
        if !self.files.iter().any(|(path, _)| path.starts_with(folder)) {
            if class == UNLABELED {
                return Ok(());
            }
            let role = if is_site { "site" } else { "class" };
            let cause = format!("this {role} has no recordings");
            return Err(DataError::at(folder, cause, "add its recordings, or remove the folder"));
        }
        if is_site && USUAL_CLASSES.contains(&class.as_str()) {
            return Err(DataError::at(folder, "named like a class, but holds folders", LAYOUTS));
        }
        if !is_site && class.starts_with("site") && class.ends_with(|c: char| c.is_ascii_digit()) {
            return Err(DataError::at(folder, "named like a site, but has no classes", LAYOUTS));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::walk::tree;
    use super::*;
    use crate::data::{Entry, scan};

    fn listed(names: &[&str]) -> Vec<String> {
        let describe = |entry: Entry| {
            let file = name(Path::new(&entry.source.name()));
            format!("{} {} {file}", entry.site, entry.class.as_deref().unwrap_or("-"))
        };
        scan(tree(names).path(), None).unwrap().into_iter().map(describe).collect()
    }

    #[test]
    fn one_site() {
        assert_eq!(
            listed(&[
                "Void/b.npy",
                "Void/a.mat",
                "Unlabelled/c.png",
                "README.md",
                "Void/.DS_Store"
            ]),
            ["site-1 - c.png", "site-1 void a.mat", "site-1 void b.npy"],
        );
        assert_eq!(listed(&["void/a.npy", "unlabeled/"]), ["site-1 void a.npy"]);
    }

    #[test]
    fn several_sites_share_their_classes() {
        assert_eq!(
            listed(&["West/ void/c.npy", "East/Void/a.npy", "East/unlabeled/b.npy", "West/noise/"]),
            ["East void a.npy", "East - b.npy", "West void c.npy"],
        );
    }

    #[test]
    fn unclear_layouts_are_refused() {
        for (names, cause) in [
            (&["README.md"][..], "holds no recordings"),
            (&["a.csv", "void/b.npy"], "a.csv: the file is not in a class's folder"),
            (&["x/void/day/a.npy"], "nested too deep"),
            (&["x/void/a.npy", "noise/b.npy"], "layouts are mixed"),
            (&["x/void/a.npy", "y/void/Thumbs.db"], "y: this site has no recordings"),
            (&["void/a.npy", "noise/"], "noise: this class has no recordings"),
            (&["void/sensor-1/a.npy"], "named like a class"),
            (&["site-1/a.npy"], "named like a site"),
        ] {
            let message = scan(tree(names).path(), None).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_pattern_gives_groups_and_dates() {
        let pattern = "{group}_{date}".parse().unwrap();
        let entries = scan(tree(&["void/7_20240229.png"]).path(), Some(&pattern)).unwrap();
        assert_eq!(entries[0].group.as_deref(), Some("7"));
        assert_eq!(entries[0].date.as_deref(), Some("2024-02-29"));
        assert!(scan(tree(&["void/7.png"]).path(), Some(&pattern)).is_err());
    }
}
