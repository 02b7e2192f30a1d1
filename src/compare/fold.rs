//! One seed's recordings: split, with labels hidden, the same for every method.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use crate::data::Entry;
use crate::data::encoding::Sample;
use crate::error::{Error, Result};
use crate::kernels::Random;
use crate::run::{Dataset, Settings, TrainingData};
use crate::watcher::Watcher;

/// One seed's split of a data set.
pub struct Fold {
    /// With every label that the data has.
    train: Vec<Entry>,
    /// All labelled.
    pub(super) test: Vec<Entry>,
    pub(super) data: TrainingData,
}

impl Fold {
    /// Reads, deals and splits as training would with these settings.
    pub fn new(settings: &Settings, dataset: &Dataset, watcher: Watcher) -> Result<Self> {
        let data = TrainingData::load(settings, dataset, HashMap::new(), watcher)?;
        let entries =
            |samples: &[Sample]| samples.iter().map(|one| one.entry.clone()).collect_vec();
        let train = [entries(&data.training), entries(&data.validation)].concat();
        let test = labelled(&entries(&data.test));
        if test.is_empty() || data.classes.len() < 2 {
            let cause =
                "a comparison needs labelled recordings of two classes, and some to test on";
            return Err(Error::invalid(
                cause,
                "use class folders, and raise `data.holdout` or add test data with `Dataset::with_test`",
            ));
        }
        Ok(Self { train, test, data })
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
