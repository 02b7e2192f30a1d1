//! What was diagnosed as what, at each site.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::diagnose::Confusion;

/// Counts by site, true class and diagnosed class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts(BTreeMap<String, BTreeMap<String, BTreeMap<String, usize>>>);

impl Counts {
    pub(super) fn add(&mut self, site: &str, truth: &str, diagnosed: &str) {
        let row = self.0.entry(site.into()).or_default().entry(truth.into()).or_default();
        *row.entry(diagnosed.into()).or_default() += 1;
    }

    pub fn sites(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// With repeats.
    pub fn classes(&self) -> impl Iterator<Item = &String> {
        self.0.values().flatten().flat_map(|(truth, row)| row.keys().chain([truth]))
    }

    /// Of one site, or of all.
    pub fn confusion(&self, site: Option<&str>, classes: &[impl AsRef<str>]) -> Confusion {
        let count = |truth: &str, diagnosed: &str| {
            let chosen = self.0.iter().filter(|(name, _)| site.is_none_or(|site| site == *name));
            chosen.filter_map(|(_, rows)| rows.get(truth)?.get(diagnosed)).sum()
        };
        let names = || classes.iter().map(AsRef::as_ref);
        Confusion(names().map(|row| names().map(|column| count(row, column)).collect()).collect())
    }
}
