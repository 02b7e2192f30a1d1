//! Recordings go out in a manifest to be labelled, and their labels come back in it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::dataset::absolute;
use super::manifest::{self, COLUMNS, guarded};
use super::names::Spellings;
use super::{Catalog, DataError, Entry, Result, Source};

/// How the name of a manifest to be labelled begins.
pub(super) const STEM: &str = "to-label";

/// A manifest of the files among `wanted`, with no classes and with a remark on each.
pub fn manifest_to_label<'a>(wanted: impl Iterator<Item = (&'a Entry, String)>) -> Vec<u8> {
    // The mark makes Excel read it as UTF-8.
    let mut writer = csv::Writer::from_writer(Vec::from("\u{feff}"));
    let rows = wanted.filter(|(entry, _)| entry.source.path().is_some()).map(|(entry, remark)| {
        let file = absolute(Path::new(&entry.source.name())).display().to_string();
        let [group, date] = [&entry.group, &entry.date].map(|cell| cell.as_deref().unwrap_or(""));
        [&file, &entry.site, "", group, date, &remark].map(guarded).to_vec()
    });
    let header = COLUMNS.into_iter().chain(["model says"]).map(String::from).collect();
    for row in [header].into_iter().chain(rows) {
        writer.write_record(row).expect("rows of one length in memory");
    }
    writer.into_inner().expect("memory takes every row")
}

/// `to-label.csv` in `folder`. If someone has begun to label that one, `to-label-2.csv`, and so on.
pub fn place_to_label(folder: &Path) -> PathBuf {
    let header = manifest_to_label(std::iter::empty());
    let is_untouched = |path: &Path| {
        std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(&header))
            && manifest::list(path, None)
                .is_ok_and(|rows| rows.iter().all(|row| row.class.is_none()))
    };
    let names = [format!("{STEM}.csv")].into_iter().chain((2..).map(|n| format!("{STEM}-{n}.csv")));
    let mut paths = names.map(|name| folder.join(name));
    paths.find(|path| !path.exists() || is_untouched(path)).expect("some name is free")
}

/// The same for every path to a recording.
fn identity(source: &Source) -> Option<(PathBuf, usize)> {
    let Source::File { file, part } = source else { return None };
    Some((file.path.canonicalize().unwrap_or_else(|_| absolute(&file.path)), part.unwrap_or(0)))
}

impl Catalog {
    /// Gives `entries` the classes that `manifest` has for them, and adds its other labelled rows.
    pub fn relabel(&self, entries: &mut Vec<Entry>, manifest: &Path) -> Result<()> {
        let known = entries.iter().filter_map(|entry| entry.class.clone()).collect();
        let mut labelled = self.scan_beside(manifest, Some(&known))?;
        labelled.retain(|entry| entry.class.is_some());
        if labelled.is_empty() {
            return Err(DataError::at(manifest, "no row has a class", "fill in the class column"));
        }
        let places: HashMap<_, _> = entries.iter().map(|e| identity(&e.source)).zip(0..).collect();
        let (mut sites, mut groups) = (Spellings::default(), Spellings::default());
        let known: HashSet<_> = entries.iter().map(|entry| sites.of(&entry.site)).collect();
        entries.iter().flat_map(|entry| &entry.group).for_each(|group| drop(groups.of(group)));
        for mut entry in labelled {
            (entry.site, entry.group) =
                (sites.of(&entry.site), entry.group.map(|group| groups.of(&group)));
            match places.get(&identity(&entry.source)) {
                Some(&at) => entries[at].class = entry.class,
                None if known.contains(&entry.site) => entries.push(entry),
                None => {
                    let (name, site) = (entry.source.name(), entry.site);
                    let cause = format!("{name} is new, and the data has no site {site:?}");
                    return Err(DataError::at(manifest, cause, "name its site in the site column"));
                }
            }
        }
        Ok(())
    }
}
