//! Every recording's part in a run: training, validation or testing.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Part, Split, split};
use crate::data::{Entry, Result};

/// With fewer labels, training cannot spare any, and a share of them would say too little.
const FEWEST_TO_VALIDATE: usize = 200;

/// How to divide recordings among training, validation and testing.
pub struct Plan {
    /// Unset, the strictest that the entries allow.
    pub how: Option<Split>,
    /// The share of the labelled entries to test on.
    pub test: f32,
    /// The share of the rest to calibrate on.
    pub validation: f32,
    /// Decides every random choice.
    pub seed: u64,
    /// By fingerprint, the parts in the run that this one goes on from.
    pub earlier: HashMap<u64, Part>,
}

impl Plan {
    /// How the test data was held out, if any was, and each entry's part.
    pub fn parts(
        &self,
        entries: &[Entry],
        fingerprints: &[u64],
    ) -> Result<(Option<Split>, Vec<Part>)> {
        let (mut tested, mut parts) = (None, vec![Part::Train; entries.len()]);
        if self.test > 0.0 {
            let held = split(entries, fingerprints, self.how, self.test, self.seed)?;
            (tested, parts) = (Some(held.how), held.parts);
        }
        let validated = self.validate(entries, fingerprints, &mut parts)?;
        if tested.or(validated).is_some() {
            let by_group = tested.or(validated) == Some(Split::Group);
            self.keep_earlier(entries, fingerprints, by_group, &mut parts);
        }
        Ok((tested, parts))
    }

    fn validate(
        &self,
        entries: &[Entry],
        fingerprints: &[u64],
        parts: &mut [Part],
    ) -> Result<Option<Split>> {
        let left: Vec<_> = parts.iter().positions(|&part| part == Part::Train).collect();
        let labelled = left.iter().filter(|&&at| entries[at].class.is_some()).count();
        if self.validation == 0.0 || labelled < FEWEST_TO_VALIDATE {
            return Ok(None);
        }
        let (entries, fingerprints): (Vec<_>, Vec<_>) =
            left.iter().map(|&at| (entries[at].clone(), fingerprints[at])).unzip();
        let held = match split(&entries, &fingerprints, self.how, self.validation, self.seed) {
            // The test data may have taken all that this split can spare.
            Err(_) if self.test > 0.0 || self.how.is_none() => return Ok(None),
            held => held?,
        };
        for (at, part) in left.into_iter().zip(held.parts) {
            parts[at] = if part == Part::Test { Part::Validation } else { part };
        }
        Ok(Some(held.how))
    }

    /// What the earlier model has learnt can test nothing, and what it has not can go on doing so.
    fn keep_earlier(
        &self,
        entries: &[Entry],
        fingerprints: &[u64],
        by_group: bool,
        parts: &mut [Part],
    ) {
        let known = |at: usize| self.earlier.get(&fingerprints[at]).copied();
        let group = |at: usize| entries[at].group.as_ref().filter(|_| by_group);
        let groups = (0..entries.len()).filter_map(|at| group(at).zip(known(at)));
        let groups = groups.into_grouping_map().min();
        for (at, part) in parts.iter_mut().enumerate() {
            *part = match known(at).or_else(|| groups.get(group(at)?).copied()) {
                None => *part,
                Some(Part::Test) if self.test == 0.0 => Part::Train,
                Some(Part::Validation) if self.validation == 0.0 => Part::Train,
                Some(Part::Test | Part::Validation) if entries[at].class.is_none() => Part::Unused,
                Some(earlier) => earlier,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::simulator::fleet;

    fn parts(entries: &[Entry], seed: u64, earlier: &[Part]) -> Vec<Part> {
        let earlier = (0..).zip(earlier.iter().copied()).collect();
        let plan = Plan { how: None, test: 0.1, validation: 0.1, seed, earlier };
        plan.parts(entries, &(0..entries.len() as u64).collect_vec()).unwrap().1
    }

    #[test]
    fn validation_takes_whole_groups_and_only_where_labels_are_many() {
        let mut entries = fleet(1, 0.5);
        assert!(!parts(&fleet(1, 0.1), 1, &[]).contains(&Part::Validation));
        (0..).zip(&mut entries).for_each(|(at, entry)| entry.group = Some((at % 40).to_string()));
        let found = parts(&entries, 1, &[]);
        assert!(found.contains(&Part::Validation) && found.contains(&Part::Test));
        let used = entries.iter().zip(&found).filter(|(_, part)| **part != Part::Unused);
        assert_eq!(used.map(|(entry, &part)| (&entry.group, part as u8)).unique().count(), 40);
        assert_eq!(parts(&entries, 2, &found[..900]), found, "new recordings follow their groups");
    }

    #[test]
    fn nothing_that_an_earlier_run_trained_on_is_tested() {
        let earlier = parts(&fleet(1, 0.5), 1, &[]);
        assert_eq!(parts(&fleet(1, 1.0), 2, &earlier), earlier);
    }
}
