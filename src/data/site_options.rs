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
            let forms = sites.entry(entry.site.clone()).or_default();
            add(forms, entry.source.stated().cloned().unwrap_or_default());
        }
        Self(sites)
    }

    pub fn is_valid(&self) -> bool {
        self.0.values().flatten().all(|form| form.check().is_ok())
    }

    /// `stated` over the forms of the first known one of `sites`, or else of every site.
    pub(super) fn under(&self, stated: &ReadOptions, sites: [Option<&str>; 2]) -> Vec<ReadOptions> {
        let known = sites.into_iter().flatten().find_map(|site| self.0.get(site));
        let trained = known.map_or_else(|| self.0.values().flatten().collect(), Vec::from_iter);
        let mut forms = Vec::new();
        trained.into_iter().for_each(|form| add(&mut forms, stated.over(form)));
        // A file that states all that one of the sites did needs nothing from the others.
        let complete = *stated != ReadOptions::default() && forms.contains(stated);
        if complete || forms.is_empty() { vec![stated.clone()] } else { forms }
    }
}

fn add(forms: &mut Vec<ReadOptions>, form: ReadOptions) {
    if !forms.contains(&form) {
        forms.push(form);
    }
}
