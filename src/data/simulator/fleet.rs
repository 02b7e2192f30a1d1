//! Simulated recordings of five classes at four sites, in the paper's numbers.

use super::defect::Defect;
use super::simulated::Simulated;
use super::substation::SITES;
use crate::data::entry::site_name;
use crate::data::{Entry, Source};
use crate::kernels::Random;

/// Each class's name, its defect, and its recordings at each site (the paper's Table 2).
const CLASSES: [(&str, Option<Defect>, [usize; SITES]); 5] = [
    ("corona", Some(Defect::Corona), [94; SITES]),
    ("floating", Some(Defect::Floating), [35; SITES]),
    ("particle", Some(Defect::Particle), [66; SITES]),
    ("void", Some(Defect::Void), [242; SITES]),
    ("noise", None, [30, 29, 30, 13]),
];

/// The paper's 1,850 recordings. `labeled_share` of each class at each site keep their label,
/// rounded to the nearest and at least one unless the share is 0. The share does not change the
/// recordings themselves.
pub fn fleet(seed: u64, labeled_share: f32) -> Vec<Entry> {
    let labeled = |count: usize| {
        let share = (count as f32 * labeled_share).round() as usize;
        share.max(usize::from(labeled_share > 0.0))
    };
    entries(seed, "fleet", |counts, site| (counts[site], labeled(counts[site])))
}

/// Labelled recordings from the same sites as [`fleet`], none of which is in it.
pub fn balanced(seed: u64, per_site_and_class: usize) -> Vec<Entry> {
    entries(seed, "balanced", |_, _| (per_site_and_class, per_site_and_class))
}

/// `sizes` turns a class's counts and a site into the numbers of recordings and of labels.
fn entries(
    seed: u64,
    set: &'static str,
    sizes: impl Fn([usize; SITES], usize) -> (usize, usize),
) -> Vec<Entry> {
    let mut entries = Vec::new();
    for site in 0..SITES {
        let mut plan = Vec::new();
        for (class, defect, counts) in CLASSES {
            let (count, labeled) = sizes(counts, site);
            plan.extend((0..count).map(|index| (defect, (index < labeled).then_some(class))));
        }
        // Numbered after shuffling, so that a number does not reveal a hidden label.
        Random::new(seed).named(set).fork(site as u64).shuffle(&mut plan);
        entries.extend(plan.into_iter().enumerate().map(|(number, (defect, class))| Entry {
            source: Source::Simulated(Simulated { seed, set, site, number, defect }),
            site: site_name(site),
            class: class.map(str::to_owned),
            group: None,
            date: None,
        }));
    }
    entries
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn counts(entries: &[Entry], site: &str) -> [usize; 5] {
        CLASSES.map(|(class, ..)| {
            entries.iter().filter(|e| e.site == site && e.class.as_deref() == Some(class)).count()
        })
    }

    #[test]
    fn the_fleet_has_the_papers_counts() {
        let entries = fleet(1, 1.0);
        assert_eq!(entries.len(), 1850);
        for (site, noise) in [("site-1", 30), ("site-2", 29), ("site-3", 30), ("site-4", 13)] {
            assert_eq!(counts(&entries, site), [94, 35, 66, 242, noise]);
        }
        assert_eq!(counts(&balanced(1, 3), "site-4"), [3; 5]);
    }

    #[test]
    fn labels_are_hidden_class_by_class_and_the_recordings_stay() {
        assert_eq!(counts(&fleet(1, 0.5), "site-4"), [47, 18, 33, 121, 7]);
        assert_eq!(counts(&fleet(1, 0.01), "site-4"), [1, 1, 1, 2, 1]);
        assert_eq!(counts(&fleet(1, 0.0), "site-4"), [0; 5]);
        assert!(fleet(1, 0.1).iter().zip(fleet(1, 1.0)).all(|(a, b)| a.source == b.source));
    }

    #[test]
    fn names_are_unique_and_not_in_class_order() {
        let entries = [fleet(1, 1.0), balanced(1, 5), fleet(2, 1.0)].concat();
        let names: HashSet<_> = entries.iter().map(|entry| entry.source.name()).collect();
        assert_eq!(names.len(), entries.len());
        assert_eq!(entries[7].source.name(), "simulated-fleet-1-1-0007");
        let first: HashSet<_> = entries[..60].iter().map(|entry| &entry.class).collect();
        assert!(first.len() >= 4);
    }

    #[test]
    fn a_seed_fixes_a_recording_and_no_two_are_alike() {
        let prints = |entries: Vec<Entry>| -> Vec<u64> {
            entries[..4].iter().map(|entry| entry.source.load().unwrap().fingerprint()).collect()
        };
        assert_eq!(prints(fleet(1, 1.0)), prints(fleet(1, 0.5)));
        let all = [fleet(1, 1.0), fleet(2, 1.0), balanced(1, 1)].map(prints).concat();
        assert_eq!(all.iter().collect::<HashSet<_>>().len(), 12);
    }
}
