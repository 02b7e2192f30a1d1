//! One seed's recordings: split, with labels hidden, the same for every method.

use std::collections::{BTreeMap, HashMap};

use crate::data::{Entry, Part};
use crate::error::{Error, Result};
use crate::kernels::{Executor, Random};
use crate::run::{FleetData, Settings};
use crate::watcher::Watcher;

pub struct Fold {
    /// With every label that the data has.
    pub train: Vec<Entry>,
    /// All labelled.
    pub test: Vec<Entry>,
    pub(super) data: FleetData,
}

impl Fold {
    /// Reads, deals and splits as `train` would with these settings.
    pub fn new(
        executor: &dyn Executor,
        settings: &Settings,
        entries: &[Entry],
        test: Option<&[Entry]>,
        watcher: Watcher,
    ) -> Result<Self> {
        let data = FleetData::load(executor, settings, entries, test, watcher)?;
        let by_name: HashMap<_, _> = entries.iter().map(|one| (one.source.name(), one)).collect();
        let kept =
            data.listing.iter().filter(|one| matches!(one.part, Part::Train | Part::Validation));
        let train: Vec<_> = kept
            .map(|one| Entry { site: one.site.clone(), ..by_name[&one.file].clone() })
            .collect();
        let test = labelled(&data.test);
        if test.is_empty() || data.classes.len() < 2 {
            let cause =
                "a comparison needs labelled recordings of two classes, and some to test on";
            return Err(Error::invalid(
                cause,
                "use class folders, and raise --holdout or pass --test",
            ));
        }
        Ok(Self { train, test, data })
    }

    pub fn sites(&self) -> impl ExactSizeIterator<Item = &String> {
        self.data.sites.keys()
    }

    /// The training recordings, with `share` of the labels of each site and class, and at least one.
    pub(super) fn with_labels(&self, share: f64, seed: u32) -> Vec<Entry> {
        let mut entries = self.train.clone();
        Random::new(seed.into()).named("labels").shuffle(&mut entries);
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for Entry { site, class, .. } in &mut entries {
            alike.entry((site.clone(), class.clone())).or_default().push(class);
        }
        for labels in alike.into_values() {
            let kept = ((labels.len() as f64 * share).round() as usize).max(1);
            labels.into_iter().skip(kept).for_each(|label| *label = None);
        }
        // Neighbours in one file are read together.
        entries.sort_by_cached_key(|entry| entry.source.name());
        entries
    }
}

pub(super) fn labelled(entries: &[Entry]) -> Vec<Entry> {
    entries.iter().filter(|entry| entry.class.is_some()).cloned().collect()
}
