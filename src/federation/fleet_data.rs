//! Every site's recordings: read, encoded and split.

use std::collections::{BTreeMap, BTreeSet};

use crate::data::{self, Entry, Part, Recording};
use crate::error::{Error, Result};
use crate::graph::Executor;
use crate::random::Random;
use crate::train::{
    Encoded, Encoder, Event, Example, Input, InputKind, Kind, Listed, Samples, Settings, Watcher,
};

pub struct FleetData {
    pub input: Input,
    pub samples: Samples,
    /// Those of the training recordings, sorted.
    pub kinds: Vec<Kind>,
    pub classes: Vec<String>,
    /// Each site's training recordings.
    pub sites: BTreeMap<String, Vec<Example>>,
    pub test: Vec<Entry>,
    /// How `test` was kept from training.
    pub split: String,
    pub listing: Vec<Listed>,
}

impl FleetData {
    /// With `separate` test recordings, nothing is held out of `entries`.
    pub fn load(
        executor: &dyn Executor,
        settings: &Settings,
        entries: &[Entry],
        separate: Option<&[Entry]>,
        watcher: Watcher,
    ) -> Result<Self> {
        let mut entries = entries.to_vec();
        let seed = settings.seed.into();
        if let Some(sites) = settings.data.deal_to {
            data::deal(&mut entries, sites, seed)?;
        }
        let input = input_for(settings, &entries);
        let (samples, read) =
            read_all(executor, input, &entries, separate.unwrap_or_default(), watcher)?;
        let fingerprints: Vec<_> = read.iter().map(|&(fingerprint, _)| fingerprint).collect();
        let (split, parts) = if separate.is_some() || settings.data.holdout == 0.0 {
            ("separate data".to_owned(), vec![Part::Train; entries.len()])
        } else {
            let held = data::split(
                &entries,
                &fingerprints,
                settings.data.split,
                settings.data.holdout as f32,
                seed,
            )?;
            (held.how.to_string(), held.parts)
        };
        let all = &entries;
        let of_part = |part| {
            parts
                .iter()
                .zip(all)
                .enumerate()
                .filter(move |(_, (p, _))| **p == part)
                .map(|(at, (_, entry))| (at, entry))
        };

        let classes: BTreeSet<_> =
            of_part(Part::Train).filter_map(|(_, entry)| entry.class.clone()).collect();
        let classes: Vec<_> = classes.into_iter().collect();
        if classes.len() < 2 {
            let cause = format!(
                "training needs labelled recordings of two classes or more, and found {classes:?}"
            );
            return Err(Error::invalid(
                cause,
                "put recordings in folders named after their classes",
            ));
        }
        let mut sites = BTreeMap::<_, Vec<_>>::new();
        for (sample, entry) in of_part(Part::Train) {
            let class = entry.class.as_ref().and_then(|class| classes.binary_search(class).ok());
            sites.entry(entry.site.clone()).or_default().push(Example { sample, class });
        }
        if let Some(name) = settings.sites.keys().find(|name| !sites.contains_key(*name)) {
            let hint = format!("the sites are {:?}", sites.keys().collect::<Vec<_>>());
            return Err(Error::invalid(
                format!("the settings name a site {name:?} that has no recordings"),
                hint,
            ));
        }
        let kinds: BTreeSet<_> = of_part(Part::Train).map(|(at, _)| read[at].1).collect();
        let held_out = || of_part(Part::Test).map(|(_, entry)| entry.clone()).collect();
        let test: Vec<_> = separate.map_or_else(held_out, <[_]>::to_vec);
        let untested =
            |class: &&String| !test.iter().any(|entry| entry.class.as_ref() == Some(class));
        for class in classes.iter().filter(untested).filter(|_| !test.is_empty()) {
            (watcher.tell)(Event::Warning(format!(
                "the test recordings (split: {split}) have no {class:?}"
            )));
        }
        let listing = (entries.iter().zip(&parts).zip(&fingerprints))
            .map(|((entry, part), fingerprint)| Listed {
                file: entry.source.name(),
                site: entry.site.clone(),
                class: entry.class.clone(),
                part: format!("{part:?}").to_lowercase(),
                fingerprint: format!("{fingerprint:016x}"),
            })
            .collect();
        Ok(Self {
            input,
            samples,
            kinds: kinds.into_iter().collect(),
            classes,
            sites,
            test,
            split,
            listing,
        })
    }

    /// Changes with any recording's content, site, class or part, but not with its path.
    pub fn fingerprint(&self) -> u64 {
        let digest = |stream: Random, listed: &Listed| {
            let class = listed.class.as_deref().unwrap_or_default();
            stream.named(&listed.fingerprint).named(&listed.site).named(class).named(&listed.part)
        };
        self.listing.iter().fold(Random::new(0), digest).bits()
    }
}

/// Raw input takes the shape of the first sequence.
fn input_for(settings: &Settings, entries: &[Entry]) -> Input {
    let [height, width] = settings.pattern_size;
    if settings.input == InputKind::Pattern {
        return Input::Pattern { height, width };
    }
    let first = entries.iter().find_map(|entry| match entry.source.load() {
        Ok(Recording::Sequence(sequence)) => Some((sequence.cycles, sequence.phases)),
        _ => None,
    });
    // With no sequence at all, reading will say what is wrong with each file.
    let (cycles, phases) = first.unwrap_or((1, 1));
    Input::Raw { cycles, phases }
}

/// Encodes `entries`, with each one's fingerprint and kind. `checked` are only read, so that every
/// unreadable file is named before training starts.
fn read_all(
    executor: &dyn Executor,
    input: Input,
    entries: &[Entry],
    checked: &[Entry],
    watcher: Watcher,
) -> Result<(Samples, Vec<(u64, Kind)>)> {
    let sources: Vec<_> = entries.iter().chain(checked).map(|entry| &entry.source).collect();
    (watcher.tell)(Event::Stage { name: "reading", done: 0, total: sources.len() });
    let mut encoder = Encoder::new(executor, input);
    let mut samples = Samples::new(input.shape().words(), Samples::DEVICE_ROOM);
    let (mut read, mut unreadable) = (Vec::new(), Vec::new());
    for chunk in sources.chunks(Encoder::CHUNK) {
        watcher.go_on()?;
        for result in encoder.encode(chunk)? {
            match result {
                Err(error) => unreadable.push(error.to_string()),
                Ok(Encoded { values, fingerprint, kind, .. }) if read.len() < entries.len() => {
                    samples.extend(executor, &values)?;
                    read.push((fingerprint, kind));
                }
                Ok(_) => {}
            }
        }
        (watcher.tell)(Event::Advance { steps: chunk.len(), loss: None });
    }
    if unreadable.is_empty() {
        Ok((samples.settle(executor)?, read))
    } else {
        Err(Error::Unreadable(unreadable))
    }
}
