//! From the labels of a folder or a manifest to classes: renamed, and checked for slips.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use itertools::Itertools;

use super::dataset::{Datasets, absolute};
use super::entry::ListedFile;
use super::names::{USUAL_CLASSES, is_doubt, is_slip};
use super::{DataError, Entry, Result};

/// Applies `[classes]`, and refuses what was typed into a `manifest` by mistake. `known` has the
/// classes of the data that the labels are added to, if they are.
pub(super) fn resolve(
    files: &mut [ListedFile],
    manifest: Option<&Path>,
    known: Option<&HashSet<String>>,
    datasets: &mut Datasets,
) -> Result<()> {
    let mut vouched = known.cloned().unwrap_or_default();
    for row in files.iter_mut() {
        let Some(class) = row.class.clone() else { continue };
        for place in [Some(&*row.path), manifest].into_iter().flatten().map(absolute) {
            datasets.options(&place, None)?;
            if let Some(renamed) = datasets.class(&place, &class) {
                vouched.extend(renamed.clone());
                row.class = renamed;
                break;
            }
        }
    }
    let Some(manifest) = manifest else { return Ok(()) };
    let counts = files.iter().filter_map(|row| row.class.as_deref()).counts();
    let typed =
        files.iter().filter_map(|row| row.class.as_deref().zip(row.line)).unique_by(|row| row.0);
    for (class, line) in
        typed.filter(|(class, _)| !vouched.contains(*class) && !USUAL_CLASSES.contains(class))
    {
        let commoner =
            counts.iter().filter(|(_, count)| **count > 2 * counts[class]).map(|(other, _)| *other);
        let usual =
            USUAL_CLASSES.into_iter().filter(|usual| known.is_some() || counts.contains_key(usual));
        let meant = usual.chain(vouched.iter().map(String::as_str)).chain(commoner);
        let (cause, fix) = match meant.filter(|meant| is_slip(class, meant)).min() {
            Some(meant) => (format!("looks like a misspelling of {meant:?}"), "correct it"),
            None if class.contains('?') || known.is_some() && is_doubt(class) => {
                ("is not a class".into(), "leave the cell empty where the class is not known")
            }
            None => continue,
        };
        let hint = format!(
            "{fix}; or, for a class of that name, add {class:?} = {class:?} under [classes] in dataset.toml"
        );
        return Err(DataError::at(manifest, format!("line {line}: {class:?} {cause}"), hint));
    }
    Ok(())
}

/// Refuses a recording that has two classes, under one name or several. Each comes with its
/// fingerprint.
pub fn check_copies<'a>(all: impl Iterator<Item = (&'a Entry, u64)>) -> Result<()> {
    let mut first = HashMap::new();
    for (entry, fingerprint) in all {
        let Some(class) = &entry.class else { continue };
        let (original, other) = *first.entry(fingerprint).or_insert((entry, class));
        if other != class {
            let (name, original) = (entry.source.name(), original.source.name());
            return Err(DataError::setting(
                format!(
                    "{name} is labelled {class:?}, but the same recording is labelled {other:?} as {original}"
                ),
                "keep it in one class, and remove the other",
            ));
        }
    }
    Ok(())
}
