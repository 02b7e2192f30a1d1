//! What each kind of split holds out.

use std::collections::BTreeMap;

use super::Part;
use super::assignment::Assignment;
use crate::data::Entry;
use crate::kernels::Random;

/// Whole groups, until each class is as near its share as they allow.
pub(super) fn groups(assignment: &mut Assignment, share: f32, random: &mut Random) {
    let entries = assignment.entries;
    let mut groups: Vec<_> = gather(entries, |entry| entry.group.as_ref()).into_values().collect();
    random.shuffle(&mut groups);
    let mut classes: Vec<_> = gather(entries, |entry| entry.class.as_ref()).into_iter().collect();
    // A group may serve several classes; the rarest has the least choice.
    classes.sort_by_key(|(_, members)| members.len());

    for (class, members) in classes {
        let size = |group: &[usize]| {
            group.iter().filter(|&&index| entries[index].class.as_ref() == Some(class)).count()
        };
        let target = quota(members.len(), share);
        let mut candidates: Vec<_> = groups.iter().filter(|group| size(group) > 0).collect();
        for group in &candidates {
            let held = assignment.count(&members, Part::Test);
            if (held + size(group)).abs_diff(target) < held.abs_diff(target) {
                assignment.hold(group);
            }
        }
        // Every group overshoots: the smallest is better than leaving the class untested.
        candidates.sort_by_key(|group| size(group));
        for group in candidates {
            if assignment.count(&members, Part::Test) == 0 {
                assignment.hold(group);
            }
        }
    }
}

/// The latest of each group and class, and the group's unlabelled recordings from then on.
pub(super) fn latest(assignment: &mut Assignment, share: f32) {
    let entries = assignment.entries;
    let date = |index: usize| &entries[index].date;
    let sensor = |entry: &Entry| entry.group.as_ref().unwrap_or(&entry.site).clone();

    let mut cutoffs = BTreeMap::new();
    let series = gather(entries, |entry| Some((sensor(entry), entry.class.as_ref()?)));
    for ((sensor, _), mut members) in series {
        members.sort_by_key(|&index| date(index));
        let ideal = members.len() - quota(members.len(), share);
        // Recordings with one date stay together.
        let cuts = (1..members.len()).filter(|&cut| date(members[cut - 1]) != date(members[cut]));
        let Some(cut) = cuts.min_by_key(|cut| cut.abs_diff(ideal)) else { continue };
        if assignment.hold(&members[cut..]) {
            let from = date(members[cut]);
            let cutoff = cutoffs.entry(sensor).or_insert(from);
            *cutoff = from.min(*cutoff);
        }
    }
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.class.is_none()) {
        let late = cutoffs.get(&sensor(entry)).is_some_and(|&cutoff| entry.date >= *cutoff);
        // Its copies stay: they have dates of their own, and it is not test data.
        if late {
            assignment.parts[index] = Part::Unused;
        }
    }
}

/// A share of each class at each site.
pub(super) fn at_random(assignment: &mut Assignment, share: f32, random: &mut Random) {
    let strata = gather(assignment.entries, |entry| Some((&entry.site, entry.class.as_ref()?)));
    for mut members in strata.into_values() {
        random.shuffle(&mut members);
        let mut wanted = quota(members.len(), share);
        for index in members {
            if wanted > 0 && assignment.parts[index] == Part::Train && assignment.hold(&[index]) {
                wanted -= 1;
            }
        }
    }
}

/// How many of `count` to hold out: at least one, but never all.
fn quota(count: usize, share: f32) -> usize {
    ((count as f32 * share).round() as usize).max(1).min(count - 1)
}

/// The entries' indices by key, without those that have none.
pub(super) fn gather<'a, K: Ord>(
    entries: &'a [Entry],
    key: impl Fn(&'a Entry) -> Option<K>,
) -> BTreeMap<K, Vec<usize>> {
    let mut gathered: BTreeMap<K, Vec<usize>> = BTreeMap::new();
    for (index, entry) in entries.iter().enumerate() {
        if let Some(key) = key(entry) {
            gathered.entry(key).or_default().push(index);
        }
    }
    gathered
}
