//! What a model learned from, so that a reader can judge how far to trust it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::page::{Section, counted, row};
use crate::data::Part;
use crate::run::StoredRun;

pub struct Experience {
    is_simulation: bool,
    /// A fleet's site lists only its own recordings.
    is_of_one_site: bool,
    /// The site of each training recording, by class; empty for a model's file on its own.
    sites: BTreeMap<Option<String>, Vec<String>>,
}

impl Experience {
    pub fn of(run: &StoredRun) -> Self {
        let listed = run.folder.iter().flat_map(|folder| folder.models_listing());
        let trained = listed.filter(|one| one.part == Part::Train).map(|one| (one.class, one.site));
        Self {
            is_simulation: run.model.description.learned_from.is_some(),
            is_of_one_site: run.folder.as_ref().is_some_and(|own| own.fleet_state().exists()),
            sites: trained.into_group_map().into_iter().collect(),
        }
    }

    pub fn of_class(&self, class: &str) -> String {
        let others = if self.is_of_one_site { ", and from the fleet's other sites" } else { "" };
        match self.sites.get(&Some(class.into())) {
            _ if self.is_simulation => {
                "The model learned from simulation, so confirm a finding in another way.".into()
            }
            Some(sites) => format!(
                "The model learned {class} from {} at {}{others}.",
                counted(sites.len(), "labelled recording"),
                counted(sites.iter().unique().count(), "site"),
            ),
            None if self.sites.is_empty() => {
                "The model came without a list of its recordings.".into()
            }
            None => format!("The run's own recordings have no label {class}."),
        }
    }

    /// `facts` are about its classes and its calibration.
    pub fn section(&self, facts: &[String]) -> Section {
        let line = |(class, sites): (&Option<String>, &Vec<String>)| {
            let counts = [sites.len(), sites.iter().unique().count()];
            row(&[class.as_deref().unwrap_or("no label")], counts)
        };
        let note = "It knows only these classes, and is least reliable on sensors and noise that \
                    are unlike what it has seen.";
        let section = Section::new("What the model learned from", note).lines(facts);
        section.table("class|recordings|sites", 1, self.sites.iter().map(line))
    }
}
