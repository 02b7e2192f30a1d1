//! From the paths that a user names to recordings, each with the way to read it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::dataset::{Datasets, absolute};
use super::entry::{File, ListedFile, site_name};
use super::names::{Spellings, folded};
use super::site_options::SiteOptions;
use super::{
    DataError, Entry, NamePattern, ReadOptions, Result, Source, classes, folder, manifest, readers,
    walk,
};

/// Flags come first, then `dataset.toml`, then what training did.
#[derive(Clone, Default)]
pub struct Catalog {
    /// Stated over every `dataset.toml`.
    pub flags: ReadOptions,
    /// Takes groups and dates from file names.
    pub name_pattern: Option<NamePattern>,
    /// How a model's training read its files.
    pub training: SiteOptions,
    /// The site of `training` whose options apply.
    pub site: Option<String>,
    /// For whatever nothing else states.
    pub defaults: ReadOptions,
}

/// [`Catalog::scan`] with no flags.
pub fn scan(data: &Path, name_pattern: Option<&NamePattern>) -> Result<Vec<Entry>> {
    Catalog { name_pattern: name_pattern.cloned(), ..Catalog::default() }.scan(data)
}

impl Catalog {
    /// Whether the file starts with a manifest's header.
    pub fn is_manifest(path: &Path) -> bool {
        manifest::is_manifest(path)
    }

    /// The recordings of a data folder or a manifest. Only the files' headers are read.
    pub fn scan(&self, data: &Path) -> Result<Vec<Entry>> {
        self.scan_beside(data, None)
    }

    /// As [`Self::scan`], for labels that are added to data with the classes `known`.
    pub(super) fn scan_beside(
        &self,
        data: &Path,
        known: Option<&HashSet<String>>,
    ) -> Result<Vec<Entry>> {
        let (inner, mut datasets) = (data.join(manifest::NAME), Datasets::default());
        let manifest = [data, &inner].into_iter().find(|path| path.is_file());
        let mut files = match manifest {
            Some(path) => {
                let stated = self.flags.over(&datasets.options(&absolute(path), None)?);
                manifest::list(path, stated.encoding)?
            }
            None => folder::list(data)?,
        };
        if manifest == Some(&inner) {
            check_all_listed(data, &files)?;
        }
        let root = manifest.and_then(Path::parent).unwrap_or(data);
        let named = files.iter().filter_map(|row| row.site.as_deref()).dedup().map(folded);
        let folders = root.join(".").read_dir().into_iter().flatten().flatten();
        let sites: HashSet<_> = named
            .chain(folders.map(|found| folded(&found.file_name().to_string_lossy())))
            .collect();
        datasets.check_sites(root, |name| sites.contains(name))?;
        classes::resolve(&mut files, manifest, known, &mut datasets)?;
        if let Some(pattern) = &self.name_pattern {
            files.iter().try_for_each(|row| {
                pattern.group_and_date(&row.path).map(drop).map_err(|error| error.at(&row.path))
            })?;
        }
        self.entries(files, manifest, datasets)
    }

    /// The recordings in any files, folders and manifests, laid out or not. Only those of a
    /// manifest have their site and class. A file whose name does not fit the pattern fails alone,
    /// when it is read.
    pub fn gather(&self, paths: &[PathBuf]) -> Result<Vec<Entry>> {
        let (mut entries, mut loose) = (Vec::new(), Vec::new());
        let flush = |loose: &mut _| self.entries(std::mem::take(loose), None, Datasets::default());
        for path in paths {
            if manifest::is_manifest(path) {
                entries.extend(flush(&mut loose)?);
                entries.extend(self.scan(path)?);
            } else {
                let (path, part) = manifest::split_part(path.clone());
                // A shell's `*` names an export's side files too.
                if readers::is_companion(&path)
                    && paths.iter().any(|other| {
                        other != &path
                            && other.with_extension("") == path.with_extension("")
                            && !readers::is_companion(other)
                    })
                {
                    continue;
                }
                let files = walk::files(&path).into_iter();
                loose.extend(files.map(|path| ListedFile { path, part, ..ListedFile::default() }));
            }
        }
        entries.extend(flush(&mut loose)?);
        Ok(entries)
    }

    /// The recordings in these files, none of which is taken for a manifest or a folder.
    pub(crate) fn of_files(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Entry>> {
        let listed = paths.into_iter().map(|path| ListedFile { path, ..ListedFile::default() });
        self.entries(listed.collect(), None, Datasets::default())
    }

    fn entries(
        &self,
        listed: Vec<ListedFile>,
        manifest: Option<&Path>,
        mut datasets: Datasets,
    ) -> Result<Vec<Entry>> {
        self.flags.check().map_err(|error| DataError::setting(error.cause, error.hint))?;
        self.site.iter().try_for_each(|site| self.training.check_site(site))?;
        let manifest = manifest.map(absolute);
        let named = |row: &ListedFile| {
            self.name_pattern.as_ref().map(|name| name.group_and_date(&row.path))
        };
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
            let candidates =
                candidates.iter().map(|options| options.over(&self.defaults)).collect();
            let misnamed = named(row).and_then(Result::err);
            let file = || {
                Arc::new(File { path: row.path.clone(), stated, candidates, harmless, misnamed })
            };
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

        let (mut entries, mut sites, mut groups) =
            (Vec::new(), Spellings::default(), Spellings::default());
        for ((row, file), parts) in listed.into_iter().zip(files).zip(parts) {
            let (group, date) = named(&row).and_then(Result::ok).unwrap_or_default();
            let site = row.site.map_or_else(|| site_name(0), |site| sites.of(&site));
            let (group, date) =
                (row.group.or(group).map(|group| groups.of(&group)), row.date.or(date));
            entries.extend(parts.into_iter().map(|part| Entry {
                source: Source::File { file: file.clone(), part },
                site: site.clone(),
                class: row.class.clone(),
                group: group.clone(),
                date: date.clone(),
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
