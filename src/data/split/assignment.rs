//! The rules that every kind of split keeps: copies never straddle it, and no class or site is
//! left without labelled training data.

use std::collections::{BTreeSet, HashMap};

use super::Part;
use crate::data::Entry;

/// Something that needs labelled training data.
#[derive(PartialEq, Eq, Hash)]
enum Learner<'a> {
    Class(&'a str),
    Site(&'a str),
}

pub(super) struct Assignment<'a> {
    pub entries: &'a [Entry],
    pub parts: Vec<Part>,
    fingerprints: &'a [u64],
    copies: HashMap<u64, Vec<usize>>,
    training: HashMap<Learner<'a>, usize>,
}

impl<'a> Assignment<'a> {
    /// Everything starts as training data.
    pub fn new(entries: &'a [Entry], fingerprints: &'a [u64]) -> Self {
        let mut copies: HashMap<_, Vec<_>> = HashMap::new();
        for (index, &fingerprint) in fingerprints.iter().enumerate() {
            copies.entry(fingerprint).or_default().push(index);
        }
        let parts = vec![Part::Train; entries.len()];
        Self { entries, parts, fingerprints, copies, training: tally(entries.iter()) }
    }

    /// Holds out all of `chosen` and sets their copies aside, or changes nothing and returns false.
    pub fn hold(&mut self, chosen: &[usize]) -> bool {
        let entries = self.entries;
        let contents: BTreeSet<u64> =
            chosen.iter().map(|&index| self.fingerprints[index]).collect();
        let copies = contents.iter().flat_map(|content| &self.copies[content]).copied();
        let leaving: Vec<usize> =
            copies.filter(|&index| self.parts[index] == Part::Train).collect();
        let lost = tally(leaving.iter().map(|&index| &entries[index]));
        if lost.iter().any(|(learner, &count)| count >= self.training[learner]) {
            return false;
        }
        for (learner, count) in lost {
            self.training.entry(learner).and_modify(|left| *left -= count);
        }
        for index in leaving {
            self.parts[index] = Part::Unused;
        }
        for &index in chosen.iter().filter(|&&index| entries[index].class.is_some()) {
            self.parts[index] = Part::Test;
        }
        true
    }

    pub fn count(&self, among: &[usize], part: Part) -> usize {
        among.iter().filter(|&&index| self.parts[index] == part).count()
    }
}

fn tally<'a>(entries: impl Iterator<Item = &'a Entry>) -> HashMap<Learner<'a>, usize> {
    let mut tally = HashMap::new();
    for entry in entries {
        if let Some(class) = &entry.class {
            *tally.entry(Learner::Class(class)).or_default() += 1;
            *tally.entry(Learner::Site(&entry.site)).or_default() += 1;
        }
    }
    tally
}
