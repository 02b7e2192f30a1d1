//! One share of the labelled recordings, held out.

use super::assignment::Assignment;
use super::choose;
use super::kinds::{Part, Split};
use crate::data::{DataError, Entry, Result};
use crate::kernels::Random;

/// What a split held out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held {
    /// The kind of split that was used.
    pub how: Split,
    /// One for each entry.
    pub parts: Vec<Part>,
}

/// Holds out about `share` of the labelled entries; `fingerprints` has one for each entry.
///
/// Without `how`, it takes the strictest split that the entries allow. Every class and every site
/// keeps labelled training data, so a class with too little variety goes untested.
pub fn split(
    entries: &[Entry],
    fingerprints: &[u64],
    how: Option<Split>,
    share: f32,
    seed: u64,
) -> Result<Held> {
    assert_eq!(entries.len(), fingerprints.len(), "each entry needs a fingerprint");
    if !(share > 0.0 && share < 1.0) {
        let cause = format!("cannot hold out a share of {share}");
        return Err(DataError::setting(cause, "use a share between 0 and 1, such as 0.1"));
    }
    let attempt = |how| hold_out(entries, fingerprints, how, share, seed);
    match how {
        Some(how) => attempt(how),
        None => {
            let by_group = every_class_has_groups(entries).then(|| attempt(Split::Group).ok());
            let strict = by_group.flatten().or_else(|| attempt(Split::Date).ok());
            strict.map_or_else(|| attempt(Split::Random), Ok)
        }
    }
}

fn every_class_has_groups(entries: &[Entry]) -> bool {
    choose::gather(entries, |entry| entry.class.as_ref()).values().all(|members| {
        members.iter().any(|&index| entries[index].group != entries[members[0]].group)
    })
}

fn hold_out(
    entries: &[Entry],
    fingerprints: &[u64],
    how: Split,
    share: f32,
    seed: u64,
) -> Result<Held> {
    if let Some(entry) = entries.iter().find(|entry| !how.can_place(entry)) {
        return Err(DataError::setting(
            format!("cannot split by {how}: {} has no {how}", entry.source.name()),
            format!(
                "give a `data.name_pattern` with {{{how}}} in it, fill in the manifest's {how} \
                 column, or set `data.split` to random"
            ),
        ));
    }
    let mut assignment = Assignment::new(entries, fingerprints);
    let mut random = Random::new(seed).named("split");
    let needed = match how {
        Split::Group => {
            choose::groups(&mut assignment, share, &mut random);
            "several groups for a class and its site, or set `data.split` to date"
        }
        Split::Date => {
            choose::latest(&mut assignment, share);
            "several dates for a group and class, or set `data.split` to random"
        }
        Split::Random => {
            choose::at_random(&mut assignment, share, &mut random);
            "two different labelled recordings of a class at one site, or give separate test data with `Dataset::with_test`"
        }
    };
    if !assignment.parts.contains(&Part::Test) {
        return Err(DataError::setting(
            format!("the {how} split finds nothing to hold out: training needs every recording"),
            format!("provide {needed}"),
        ));
    }
    Ok(Held { how, parts: assignment.parts })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Source, simulator};

    /// Entries from words of a class (`?` for none), a group and a day, such as `vA3`.
    fn entries(words: &str) -> Vec<Entry> {
        let entry = |word: &str| Entry {
            source: Source::file(word),
            site: "site-1".into(),
            class: (&word[..1] != "?").then(|| word[..1].into()),
            group: Some(word[1..2].into()),
            date: Some(format!("2024-01-0{}", &word[2..])),
        };
        words.split(' ').map(entry).collect()
    }

    fn distinct(entries: &[Entry]) -> Vec<u64> {
        (0..entries.len() as u64).collect()
    }

    /// `.` trains, `T` tests and `x` is unused.
    fn drawn(held: &Held) -> String {
        held.parts.iter().map(|&part| ['.', 'T', 'V', 'x'][part as usize]).collect()
    }

    fn held(words: &str, how: Option<Split>, share: f32, seed: u64) -> Result<Held> {
        let entries = entries(words);
        split(&entries, &distinct(&entries), how, share, seed)
    }

    #[test]
    fn the_strictest_possible_split_is_the_default() {
        let chosen = |words| held(words, None, 0.2, 1).unwrap().how;
        assert_eq!(chosen("vA1 vB1 nC1 nD1"), Split::Group);
        assert_eq!(chosen("vA1 vB1 nC1 nC2"), Split::Date);
        assert_eq!(chosen("vA1 vA1 nC1 nC1"), Split::Random);
    }

    #[test]
    fn groups_are_held_out_whole_with_their_unlabelled_recordings() {
        for seed in 0..8 {
            let words = "vA1 vA2 vA3 vA4 vA5 ?A1 vB1 vB2 ?B1 nC1 nC2";
            assert_eq!(drawn(&held(words, Some(Split::Group), 0.1, seed).unwrap()), "......TTx..");
        }
    }

    #[test]
    fn the_latest_of_each_group_and_class_is_held_out() {
        let by_date = |words| drawn(&held(words, Some(Split::Date), 0.2, 1).unwrap());
        assert_eq!(by_date("vA5 vA1 vA2 vA3 vA4 vB1 vB2 nA7 nA8 nC9"), "T.....T.T.");
        assert_eq!(by_date("vA1 vA2 vA3 vA4 vA4 ?A3 ?A4 ?A9 ?B9"), "...TT.xx.");
    }

    #[test]
    fn a_random_split_is_stratified_and_seeded() {
        let entries = simulator::fleet(1, 0.5);
        let parts = |seed| split(&entries, &distinct(&entries), None, 0.1, seed).unwrap().parts;
        let tested = |class: Option<&str>| {
            let here = |entry: &Entry| entry.site == "site-4" && entry.class.as_deref() == class;
            entries.iter().zip(parts(1)).filter(|(e, part)| here(e) && *part == Part::Test).count()
        };
        assert_eq!([Some("void"), Some("noise"), None].map(tested), [12, 1, 0]);
        assert!(parts(1) == parts(1) && parts(1) != parts(2));
    }

    #[test]
    fn copies_never_straddle_and_every_class_trains() {
        let entries = entries("vA1 vA2 vB1 vB2 vC1 vC2 ?C1 nD1 nE2 cF1 cF2 cG1");
        let fingerprints = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 0];
        for (how, seed) in Split::ALL.into_iter().flat_map(|how| (0..20).map(move |s| (how, s))) {
            let held = split(&entries, &fingerprints, Some(how), 0.5, seed).unwrap();
            let held = &held;
            let within = |part| (0..entries.len()).filter(move |&index| held.parts[index] == part);
            for tested in within(Part::Test) {
                assert!(
                    within(Part::Train).all(|index| fingerprints[index] != fingerprints[tested])
                );
            }
            for class in ["v", "n", "c"] {
                assert!(within(Part::Train).any(|i| entries[i].class.as_deref() == Some(class)));
            }
        }
    }

    #[test]
    fn a_site_keeps_training_data() {
        let mut entries = entries("vA1 vA2 vB1 vB2");
        entries[2..].iter_mut().for_each(|entry| entry.site = "site-2".into());
        let held = split(&entries, &distinct(&entries), None, 0.5, 1).unwrap();
        assert_eq!((held.how, drawn(&held).as_str()), (Split::Date, ".T.T"));
    }

    #[test]
    fn impossible_splits_are_refused() {
        let refusal = |words, how, share| held(words, how, share, 1).unwrap_err().to_string();
        assert!(refusal("vA1 vA2", Some(Split::Group), 0.2).contains("several groups"));
        assert!(refusal("vA1 nB1 ?A2", None, 0.2).contains("nothing to hold out"));
        assert!(refusal("vA1 vA2", None, f32::NAN).contains("between 0 and 1"));
        let undated = simulator::balanced(1, 2);
        let error = split(&undated, &distinct(&undated), Some(Split::Date), 0.2, 1).unwrap_err();
        assert!(error.to_string().contains("`data.name_pattern` with {date}"));
        assert_eq!("Date".parse::<Split>().unwrap(), Split::Date);
        assert!("site".parse::<Split>().is_err());
    }
}
