//! Every site's recordings: read, encoded and split.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::reader::Reader;
use crate::data::encoding::{Encoded, Encoding, Origin, either};
use crate::data::{self, Entry, Kind, Loader, Part, Plan, SiteOptions};
use crate::diagnose::usual_harmless;
use crate::error::{Error, Result};
use crate::kernels::{Executor, Random};
use crate::run::{InputKind, Listed, Settings, VerdictSettings};
use crate::train::{Example, Input, Samples};
use crate::watcher::Watcher;

pub struct FleetData {
    pub input: Input,
    pub samples: Samples,
    /// Those of the training recordings, sorted.
    pub kinds: Vec<Kind>,
    pub encoding: Encoding,
    pub classes: Vec<String>,
    /// The names of the classes that are no defects; the data need not have them.
    pub harmless: Vec<String>,
    /// Each site's training recordings.
    pub sites: BTreeMap<String, Vec<Example>>,
    /// The same recordings, labelled or not.
    pub training: Vec<Entry>,
    pub validation: Vec<Entry>,
    pub test: Vec<Entry>,
    /// How `test` was kept from training.
    pub split: String,
    pub listing: Vec<Listed>,
}

impl FleetData {
    /// With `separate` test recordings, only validation data is held out of `entries`.
    pub fn load(
        executor: &dyn Executor,
        settings: &Settings,
        entries: &[Entry],
        separate: Option<&[Entry]>,
        watcher: Watcher,
    ) -> Result<Self> {
        Self::load_after(HashMap::new(), executor, settings, entries, separate, watcher)
    }

    /// As [`Self::load`], where recordings keep their parts of an `earlier` run.
    pub fn load_after(
        earlier: HashMap<u64, Part>,
        executor: &dyn Executor,
        settings: &Settings,
        entries: &[Entry],
        separate: Option<&[Entry]>,
        watcher: Watcher,
    ) -> Result<Self> {
        let input = input_for(settings, entries);
        let mut reader = Reader::new(input, watcher);
        let total = entries.len() + separate.map_or(0, <[_]>::len);
        watcher.begin("reading", total);
        let (mut samples, mut read) =
            (Samples::new(input.shape().words(), Samples::DEVICE_ROOM), Vec::new());
        let mut entries =
            reader.read(entries, |Encoded { values, fingerprint, origin, .. }| {
                read.push((fingerprint, origin));
                Ok(samples.extend(executor, &values)?)
            })?;
        // Read only so that every unreadable file is named before training starts.
        let separate = separate.map(|test| reader.read(test, |_| Ok(()))).transpose()?;
        reader.report(settings.data.skip_unreadable && !entries.is_empty())?;
        let samples = samples.settle(executor)?;

        let seed = settings.seed.into();
        if let Some(sites) = settings.data.deal_to {
            data::deal(&mut entries, sites, seed)?;
        }
        let fingerprints: Vec<_> = read.iter().map(|&(fingerprint, _)| fingerprint).collect();
        let plan = Plan {
            how: settings.data.split,
            test: if separate.is_some() { 0.0 } else { settings.data.holdout as f32 },
            validation: VerdictSettings::of(settings).validation,
            seed,
            earlier,
        };
        let (how, parts) = plan.parts(&entries, &fingerprints)?;
        let split = how.map_or("separate data".to_owned(), |how| how.to_string());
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
        let kinds: BTreeSet<_> = of_part(Part::Train).map(|(at, _)| read[at].1.kind).collect();
        let origins = || read.iter().map(|(_, origin)| origin);
        let encoding = Encoding::new(SiteOptions::of(&entries), origins());
        warn_of_mixed_scales(entries.iter().zip(origins()), watcher);
        let entries_of = |part| of_part(part).map(|(_, entry)| entry.clone()).collect();
        let test: Vec<_> = separate.unwrap_or_else(|| entries_of(Part::Test));
        let untested =
            |class: &&String| !test.iter().any(|entry| entry.class.as_ref() == Some(class));
        for class in classes.iter().filter(untested).filter(|_| !test.is_empty()) {
            watcher.warn(format!("the test recordings (split: {split}) have no {class:?}"));
        }
        let listing = (entries.iter().zip(&parts).zip(&fingerprints))
            .map(|((entry, part), fingerprint)| Listed {
                file: entry.source.name(),
                site: entry.site.clone(),
                class: entry.class.clone(),
                part: *part,
                fingerprint: format!("{fingerprint:016x}"),
            })
            .collect();
        Ok(Self {
            input,
            samples,
            kinds: kinds.into_iter().collect(),
            encoding,
            classes,
            harmless: harmless(&entries),
            sites,
            training: entries_of(Part::Train),
            validation: entries_of(Part::Validation),
            test,
            split,
            listing,
        })
    }

    /// Changes with any recording's content, site, class or part, but not with its path.
    pub fn fingerprint(&self) -> u64 {
        let digest = |stream: Random, listed: &Listed| {
            let class = listed.class.as_deref().unwrap_or_default();
            let part = format!("{:?}", listed.part).to_lowercase();
            stream.named(&listed.fingerprint).named(&listed.site).named(class).named(&part)
        };
        self.listing.iter().fold(Random::new(0), digest).bits()
    }
}

/// Where several `dataset.toml` files differ, only what all of them call harmless is.
fn harmless(entries: &[Entry]) -> Vec<String> {
    let stated = entries.iter().filter_map(|entry| entry.source.harmless()).dedup().map(Vec::from);
    let common = stated.reduce(|all, own| all.into_iter().filter(|c| own.contains(c)).collect());
    common.unwrap_or_else(usual_harmless)
}

/// Raw input takes the shape of the first sequence.
fn input_for(settings: &Settings, entries: &[Entry]) -> Input {
    let [height, width] = settings.pattern_size;
    if settings.input == InputKind::Pattern {
        return Input::Pattern { height, width };
    }
    let mut loader = Loader::default();
    let first = entries.iter().find_map(|entry| {
        let recording =
            loader.map(&[&entry.source], |_, read| Ok::<_, Error>(read.recording)).pop();
        recording?.ok()?.sequence().map(|sequence| (sequence.cycles, sequence.phases))
    });
    // With no sequence at all, reading will say what is wrong with each file.
    let (cycles, phases) = first.unwrap_or((1, 1));
    Input::Raw { cycles, phases }
}

/// Amplitude separates the classes, so one site's levels should all mean the same.
fn warn_of_mixed_scales<'a>(read: impl Iterator<Item = (&'a Entry, &'a Origin)>, watcher: Watcher) {
    let mut sites = BTreeMap::<_, Vec<_>>::new();
    read.for_each(|(entry, origin)| sites.entry(&entry.site).or_default().push(origin));
    for (site, origins) in sites {
        let scales = Encoding::new(SiteOptions::default(), origins.into_iter()).scales();
        if scales.len() > 1 {
            watcher.warn(format!(
                "the amplitudes of site {site:?} run from {}\nhint: state one unit and range in dataset.toml",
                either(&scales)
            ));
        }
    }
}
