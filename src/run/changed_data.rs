//! The data of a run that goes on. Recordings may have come and gone since it began.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::folder::{Listed, parts_of};
use super::{Dataset, RunFolder, Settings, TrainingData};
use crate::data::Part;
use crate::error::{Error, Result};
use crate::watcher::{Event, Watcher};

/// Reads `dataset` for the run in `folder`, which began on data with the fingerprint `then`. Every
/// recording that the run knows keeps its part, so that none is tested after it was trained on.
pub fn reload(
    settings: &Settings,
    dataset: &Dataset,
    (folder, then): (&RunFolder, u64),
    parts_at_start: HashMap<u64, Part>,
    watcher: Watcher,
) -> Result<TrainingData> {
    let data = TrainingData::load(settings, dataset, parts_at_start.clone(), watcher)?;
    let earlier = folder.listing();
    if data.fingerprint() == then && data.listing.len() == earlier.len() {
        return Ok(data);
    }
    let mut parts = parts_at_start;
    parts.extend(parts_of(&earlier));
    let unrepeated = |event| {
        if !matches!(event, Event::Warning(_)) {
            (watcher.tell)(event)
        }
    };
    let mut data =
        TrainingData::load(settings, dataset, parts, Watcher { tell: &unrepeated, ..watcher })?;
    let (new, gone) = (absent_from(&earlier, &data.listing), absent_from(&data.listing, &earlier));
    watcher.note(format!(
        "the data has changed, and the run goes on with it: {} recordings are new, and {} are gone",
        new.len(),
        gone.len()
    ));
    // The model has still learnt from those that are gone, and they may return.
    data.listing.extend(gone);
    Ok(data)
}

fn absent_from(others: &[Listed], listing: &[Listed]) -> Vec<Listed> {
    let known: HashSet<_> = others.iter().map(|one| &one.fingerprint).collect();
    listing.iter().filter(|one| !known.contains(&one.fingerprint)).cloned().collect()
}

/// A checkpoint has a state for each site and an output for each class, so those cannot change.
pub fn check_same_sites_and_classes(folder: &RunFolder, data: &TrainingData) -> Result<()> {
    fn names<'a>(all: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> BTreeSet<String> {
        let named = |(site, class): (&str, Option<&str>)| {
            let labels =
                class.map(|class| [format!("class {class:?}"), format!("labels at {site:?}")]);
            [format!("site {site:?}")].into_iter().chain(labels.into_iter().flatten())
        };
        all.collect::<HashSet<_>>().into_iter().flat_map(named).collect()
    }
    let earlier = folder.listing();
    let trained = earlier.iter().filter(|one| one.part == Part::Train);
    let then = names(trained.map(|one| (&*one.site, one.class.as_deref())));
    let now = names(data.training.iter().map(|one| (&*one.entry.site, one.entry.class.as_deref())));
    let Some(name) = then.symmetric_difference(&now).next() else { return Ok(()) };
    let (had, has) = if then.contains(name) { ("had", "no longer has") } else { ("lacked", "has") };
    let cause = format!("the run began with other data: it {had} {name}, which the data {has}");
    let hint = "resume with the same sites and classes, or train again with `Start::Overwrite`";
    Err(Error::at(folder.path(), cause, hint))
}
