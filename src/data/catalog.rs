//! From the paths that a user names to recordings, each with the way to read it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::dataset::{Datasets, absolute};
use super::entry::{File, ListedFile, site_name};
use super::site_options::SiteOptions;
use super::{DataError, Entry, NamePattern, ReadOptions, Result, Source, folder, manifest, walk};

/// Flags come first, then `dataset.toml`, then what training did.
#[derive(Clone, Default)]
pub struct Catalog {
    pub flags: ReadOptions,
    pub name_pattern: Option<NamePattern>,
    pub training: SiteOptions,
    /// The site of `training` whose options apply.
    pub site: Option<String>,
}

/// [`Catalog::scan`] with no flags.
pub fn scan(data: &Path, name_pattern: Option<&NamePattern>) -> Result<Vec<Entry>> {
    Catalog { name_pattern: name_pattern.cloned(), ..Catalog::default() }.scan(data)
}

impl Catalog {
    pub fn is_manifest(path: &Path) -> bool {
        manifest::is_manifest(path)
    }

    /// The recordings of a data folder or a manifest. Only the files' headers are read.
    pub fn scan(&self, data: &Path) -> Result<Vec<Entry>> {
        let inner = data.join(manifest::NAME);
        let manifest = [data, &inner].into_iter().find(|path| path.is_file());
        let files = manifest.map_or_else(|| folder::list(data), manifest::list)?;
        if manifest == Some(&inner) {
            check_all_listed(data, &files)?;
        }
        let (mut datasets, root) = (Datasets::default(), manifest.and_then(Path::parent));
        let sites: HashSet<_> = files.iter().filter_map(|row| row.site.as_deref()).collect();
        let root = root.unwrap_or(data);
        datasets.check_sites(root, |name| sites.contains(name) || root.join(name).is_dir())?;
        self.entries(files, manifest, datasets)
    }

    /// The recordings in any files, folders and manifests, laid out or not. Only those of a
    /// manifest have their site and class.
    pub fn gather(&self, paths: &[PathBuf]) -> Result<Vec<Entry>> {
        let (mut entries, mut loose) = (Vec::new(), Vec::new());
        let flush = |loose: &mut _| self.entries(std::mem::take(loose), None, Datasets::default());
        for path in paths {
            if manifest::is_manifest(path) {
                entries.extend(flush(&mut loose)?);
                entries.extend(self.scan(path)?);
            } else {
                let (path, part) = manifest::split_part(path.clone());
                let files = walk::files(&path).into_iter();
                loose.extend(files.map(|path| ListedFile { path, part, ..ListedFile::default() }));
            }
        }
        entries.extend(flush(&mut loose)?);
        Ok(entries)
    }

    fn entries(
        &self,
        listed: Vec<ListedFile>,
        manifest: Option<&Path>,
        mut datasets: Datasets,
    ) -> Result<Vec<Entry>> {
        self.flags.check().map_err(|error| DataError::setting(error.cause, error.hint))?;
        let manifest = manifest.map(absolute);
        // Rows that name the parts of one stack share it.
        let mut shared = HashMap::new();
        let mut file = |row: &ListedFile| {
            let (path, site) = (absolute(&row.path), row.site.as_deref());
            let mut stated = self.flags.over(&datasets.options(&path, site)?);
            let mut harmless = datasets.harmless(&path);
            if let Some(manifest) = &manifest {
                stated = stated.over(&datasets.options(manifest, site)?);
                harmless = harmless.or_else(|| datasets.harmless(manifest));
            }
            // Where a data folder has its site.
            let above = path.ancestors().nth(2).and_then(|folder| folder.file_name()?.to_str());
            let candidates = self.training.under(&stated, [self.site.as_deref(), site.or(above)]);
            let file = || Arc::new(File { path: row.path.clone(), stated, candidates, harmless });
            Ok(shared.entry((path, row.site.clone())).or_insert_with(file).clone())
        };
        let files: Vec<_> = listed.iter().map(&mut file).collect::<Result<_>>()?;
        let parts = |(row, file): (&ListedFile, &Arc<File>)| match row.part {
            Some(part) => vec![Some(part)],
            None => match file.count() {
                1 => vec![None],
                count => (0..count).map(Some).collect(),
            },
        };
        let parts: Vec<_> = listed.par_iter().zip(&files).map(parts).collect();

        let mut entries = Vec::new();
        for ((row, file), parts) in listed.into_iter().zip(files).zip(parts) {
            let named = self.name_pattern.as_ref().map(|name| name.group_and_date(&row.path));
            let (group, date) = named.transpose()?.unwrap_or_default();
            entries.extend(parts.into_iter().map(|part| Entry {
                source: Source::File { file: file.clone(), part },
                site: row.site.clone().unwrap_or_else(|| site_name(0)),
                class: row.class.clone(),
                group: row.group.clone().or(group.clone()),
                date: row.date.clone().or(date.clone()),
            }));
        }
        Ok(entries)
    }
}

/// A folder's own manifest stands for it, and so must leave nothing out.
fn check_all_listed(folder: &Path, listed: &[ListedFile]) -> Result<()> {
    let listed: HashSet<_> = listed.iter().map(|row| absolute(&row.path)).collect();
    let mut files = walk::files(folder).into_iter().filter(|path| path != folder);
    files.find(|path| !listed.contains(&absolute(path))).map_or(Ok(()), |path| {
        let hint = "add it, or pass the manifest in place of the folder to use only what it lists";
        Err(DataError::at(&path, format!("is not in the folder's {}", manifest::NAME), hint))
    })
}
