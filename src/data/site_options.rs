//! The ways in which each site's files were read in training.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Entry, ReadOptions};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteOptions(BTreeMap<String, Vec<ReadOptions>>);

impl SiteOptions {
    pub fn of(entries: &[Entry]) -> Self {
        let mut sites = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            let candidates = sites.entry(entry.site.clone()).or_default();
            add(candidates, entry.source.stated().cloned().unwrap_or_default());
        }
        Self(sites)
    }

    pub fn is_valid(&self) -> bool {
        self.0.values().flatten().all(|options| options.check().is_ok())
    }

    /// `stated` over the options of the first known one of `sites`, or else of every site.
    pub(super) fn under(&self, stated: &ReadOptions, sites: [Option<&str>; 2]) -> Vec<ReadOptions> {
        let known = sites.into_iter().flatten().find_map(|site| self.0.get(site));
        let trained = known.map_or_else(|| self.0.values().flatten().collect(), Vec::from_iter);
        let mut candidates = Vec::new();
        trained.into_iter().for_each(|options| add(&mut candidates, stated.over(options)));
        // A file that states all that one of the sites did needs nothing from the others.
        let complete = *stated != ReadOptions::default() && candidates.contains(stated);
        if complete || candidates.is_empty() { vec![stated.clone()] } else { candidates }
    }
}

fn add(candidates: &mut Vec<ReadOptions>, options: ReadOptions) {
    if !candidates.contains(&options) {
        candidates.push(options);
    }
}
