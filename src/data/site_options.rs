//! The ways in which each site's files were read in training.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::names::folded;
use super::{DataError, Entry, ReadOptions, Result};

/// For each site, the different options with which its files were read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteOptions(BTreeMap<String, Vec<ReadOptions>>);

impl SiteOptions {
    /// Those stated of `entries`.
    pub fn of(entries: &[Entry]) -> Self {
        let mut sites = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            let candidates = sites.entry(entry.site.clone()).or_default();
            add(candidates, entry.source.stated().cloned().unwrap_or_default());
        }
        Self(sites)
    }

    /// Whether every value is within its limits.
    pub fn is_valid(&self) -> bool {
        self.0.values().flatten().all(|options| options.check().is_ok())
    }

    fn of_site(&self, site: &str) -> Option<&Vec<ReadOptions>> {
        let alike = || self.0.iter().find(|(known, _)| folded(known) == folded(site));
        self.0.get(site).or_else(|| alike().map(|(_, options)| options))
    }

    /// A model from a fleet knows no sites, and so takes any.
    pub(super) fn check_site(&self, site: &str) -> Result<()> {
        if self.0.is_empty() || self.of_site(site).is_some() {
            return Ok(());
        }
        let hint = format!(
            "leave out `Model::of_site`, or name one of {}",
            self.0.keys().take(16).join(", ")
        );
        Err(DataError::setting(format!("the model was trained at no site {site:?}"), hint))
    }

    /// `stated` over the options of the first known one of `sites`, or else of every site.
    pub(super) fn under(&self, stated: &ReadOptions, sites: [Option<&str>; 2]) -> Vec<ReadOptions> {
        let known = sites.into_iter().flatten().find_map(|site| self.of_site(site));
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
