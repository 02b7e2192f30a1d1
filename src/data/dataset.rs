//! `dataset.toml`: what is true of every file in its folder and below.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use super::error::{ParseError, ParseResult};
use super::names::{class_name, class_of, folded};
use super::{DataError, ReadOptions, Result, text};

const NAME: &str = "dataset.toml";

#[derive(Default)]
struct Dataset {
    options: ReadOptions,
    /// `[sites.NAME]`: how one site's files differ.
    sites: BTreeMap<String, ReadOptions>,
    harmless: Option<Vec<String>>,
    /// `[classes]`: the class that each of the folder's own names stands for.
    classes: BTreeMap<String, Option<String>>,
}

impl Dataset {
    fn read(path: &Path) -> ParseResult<Self> {
        let invalid = |error: toml::de::Error| {
            ParseError::new(error.to_string().trim(), "docs/data.md lists the keys")
        };
        let mut keys: toml::Table = text::read_text(path, None)?.parse().map_err(invalid)?;
        // Keys that are not about reading files come out first.
        let sites: Option<BTreeMap<String, _>> =
            keys.remove("sites").map(toml::Value::try_into).transpose().map_err(invalid)?;
        let harmless: Option<Vec<String>> =
            keys.remove("harmless").map(toml::Value::try_into).transpose().map_err(invalid)?;
        let classes: Option<BTreeMap<String, String>> =
            keys.remove("classes").map(toml::Value::try_into).transpose().map_err(invalid)?;
        let dataset = Self {
            classes: classes
                .iter()
                .flatten()
                .map(|(own, class)| (class_name(own), class_of(class)))
                .collect(),
            options: keys.try_into().map_err(invalid)?,
            sites: sites
                .into_iter()
                .flatten()
                .map(|(name, options)| (folded(&name), options))
                .collect(),
            harmless: harmless
                .map(|names| names.iter().filter_map(|name| class_of(name)).collect()),
        };
        dataset.sites.values().chain([&dataset.options]).try_for_each(ReadOptions::check)?;
        Ok(dataset)
    }
}

/// The `dataset.toml` of each folder met so far.
#[derive(Default)]
pub(super) struct Datasets(HashMap<PathBuf, Option<Dataset>>);

impl Datasets {
    fn of(&mut self, folder: &Path) -> Result<Option<&Dataset>> {
        if !self.0.contains_key(folder) {
            let path = folder.join(NAME);
            let read = || Dataset::read(&path).map_err(|error| error.at(&path));
            self.0.insert(folder.to_owned(), path.is_file().then(read).transpose()?);
        }
        Ok(self.0[folder].as_ref())
    }

    /// What the folders above `file` state, the nearest first. `file` is [`absolute`].
    pub fn options(&mut self, file: &Path, site: Option<&str>) -> Result<ReadOptions> {
        let (mut options, mut below) = (ReadOptions::default(), None);
        for folder in file.ancestors().skip(1) {
            if let Some(dataset) = self.of(folder)? {
                let own = [site, below]
                    .into_iter()
                    .flatten()
                    .find_map(|name| dataset.sites.get(&folded(name)));
                options = own
                    .into_iter()
                    .chain([&dataset.options])
                    .fold(options, |options, under| options.over(under));
            }
            below = folder.file_name().and_then(|name| name.to_str());
        }
        Ok(options)
    }

    /// The nearest list above a file whose [`Self::options`] has been read.
    pub fn harmless(&self, file: &Path) -> Option<Vec<String>> {
        file.ancestors().find_map(|folder| self.0.get(folder)?.as_ref()?.harmless.clone())
    }

    /// What the nearest `[classes]` that has `class` makes of it, after [`Self::options`].
    pub fn class(&self, file: &Path, class: &str) -> Option<Option<String>> {
        file.ancestors()
            .find_map(|folder| self.0.get(folder)?.as_ref()?.classes.get(class).cloned())
    }

    /// A misspelt `[sites.NAME]` would leave that site's files misread.
    pub fn check_sites(&mut self, folder: &Path, exists: impl Fn(&str) -> bool) -> Result<()> {
        let mut named = self.of(&absolute(folder))?.into_iter().flat_map(|own| own.sites.keys());
        named.find(|name| !exists(name)).map_or(Ok(()), |name| {
            let hint = "spell it as the site's folder, or remove its table";
            Err(DataError::at(&folder.join(NAME), format!("there is no site {name:?}"), hint))
        })
    }
}

/// Without `..`, and without following links: a linked folder belongs where the link is.
pub(super) fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    path.components().fold(PathBuf::new(), |mut whole, part| {
        if part == Component::ParentDir {
            whole.pop();
        } else {
            whole.push(part);
        }
        whole
    })
}
