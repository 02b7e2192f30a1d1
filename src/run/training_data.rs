//! A run's recordings: read and encoded once, and split.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::{Itertools, izip};

use super::folder::Listed;
use super::{Dataset, Settings, VerdictSettings};
use crate::data::encoding::{CHUNK, Encoded, Encoding, Origin, Quiet, Sample, either, encode};
use crate::data::{self, Entry, Input, Kind, Part, Plan, SiteOptions};
use crate::diagnose::{agreed_harmless, check_harmless};
use crate::error::{Error, Result};
use crate::kernels::Random;
use crate::watcher::Watcher;

pub struct TrainingData {
    pub input: Input,
    pub encoding: Encoding,
    /// Sorted. At a site of a fleet, they become those of the whole run.
    pub classes: Vec<String>,
    /// The names of the classes that are no defects; the data need not have them.
    pub harmless: Vec<String>,
    /// Each different list of them in a `dataset.toml`.
    stated_harmless: Vec<Vec<String>>,
    /// Labelled or not.
    pub training: Vec<Sample>,
    pub validation: Vec<Sample>,
    pub test: Vec<Sample>,
    /// How `test` was kept from training.
    pub split: String,
    pub listing: Vec<Listed>,
}

impl TrainingData {
    /// Recordings whose fingerprints are in `earlier` keep the parts that they had in that run.
    pub fn load(
        settings: &Settings,
        dataset: &Dataset,
        earlier: HashMap<u64, Part>,
        watcher: Watcher,
    ) -> Result<Self> {
        let input = input_for(settings, &dataset.entries);
        let [all, separate] = read(dataset, input, settings.data.skip_unreadable, watcher)?;
        let (mut entries, encoded): (Vec<_>, Vec<_>) =
            all.into_iter().map(|one| (one.entry, one.encoded)).unzip();
        let contents = entries.iter().zip(&encoded).filter(|(_, one)| !one.blank);
        data::check_copies(contents.map(|(entry, one)| (entry, one.fingerprint)))?;
        let seed = settings.seed.into();
        if let Some(sites) = settings.data.deal_to {
            data::deal(&mut entries, sites, seed)?;
        }
        let plan = Plan {
            how: settings.data.split,
            test: if dataset.test.is_some() { 0.0 } else { settings.data.holdout as f32 },
            validation: VerdictSettings::of(settings).validation,
            seed,
            earlier,
        };
        let (how, parts) =
            plan.parts(&entries, &encoded.iter().map(|one| one.fingerprint).collect_vec())?;
        warn_of_mixed_scales(entries.iter().zip(&encoded), watcher);
        let stated = entries.iter().filter_map(|entry| entry.source.harmless()).dedup().unique();
        let stated_harmless = stated.map(Vec::from).collect_vec();
        let mut data = Self {
            input,
            encoding: Encoding::new(
                SiteOptions::of(&entries),
                encoded.iter().map(|one| &one.origin),
            ),
            classes: Vec::new(),
            harmless: agreed_harmless(&stated_harmless),
            stated_harmless,
            training: Vec::new(),
            validation: Vec::new(),
            test: separate,
            split: how.map_or("separate data".to_owned(), |how| how.to_string()),
            listing: Vec::new(),
        };
        for (entry, encoded, part) in izip!(entries, encoded, parts) {
            data.listing.push(Listed {
                file: entry.source.name(),
                site: entry.site.clone(),
                class: entry.class.clone(),
                part,
                fingerprint: format!("{:016x}", encoded.fingerprint),
            });
            match part {
                Part::Train => data.training.push(Sample { entry, encoded }),
                Part::Validation => data.validation.push(Sample { entry, encoded }),
                Part::Test if dataset.test.is_none() => data.test.push(Sample { entry, encoded }),
                _ => {}
            }
        }
        let classes = |samples: &[Sample]| {
            samples.iter().filter_map(|one| one.entry.class.clone()).sorted().dedup().collect_vec()
        };
        data.classes = classes(&data.training);
        data.encoding.quiet = data.quiet(&[]);
        let tested = classes(&data.test);
        for class in
            data.classes.iter().filter(|class| !data.test.is_empty() && !tested.contains(class))
        {
            watcher.warn(format!("the test recordings (split: {}) have no {class:?}", data.split));
        }
        Ok(data)
    }

    /// What the harmless recordings are like, at all but the `outvoted` sites.
    pub fn quiet(&self, outvoted: &[String]) -> Option<Quiet> {
        let is_harmless = |Sample { entry, .. }: &&Sample| {
            entry.class.iter().any(|it| self.harmless.contains(it))
                && !outvoted.contains(&entry.site)
        };
        let quiet = self.training.iter().chain(&self.validation).filter(is_harmless);
        let quiet = quiet.filter(|one| !one.encoded.blank).map(|one| &*one.encoded.profile);
        Quiet::of(&quiet.collect_vec())
    }

    /// Each site's recordings, by their places in `training`.
    pub fn sites(&self) -> BTreeMap<&str, Vec<usize>> {
        let places =
            (0..self.training.len()).into_group_map_by(|&at| &*self.training[at].entry.site);
        places.into_iter().collect()
    }

    /// The place in `classes` of a training recording's label.
    pub fn class(&self, at: usize) -> Option<usize> {
        self.classes.binary_search(self.training[at].entry.class.as_ref()?).ok()
    }

    /// The network's input for each training recording.
    pub fn rows(&self) -> Vec<Arc<[f32]>> {
        self.training.iter().map(|one| one.encoded.values.clone()).collect()
    }

    /// Those of the training recordings, sorted.
    pub fn kinds(&self) -> Vec<Kind> {
        self.training.iter().map(|one| one.encoded.origin.kind).sorted().dedup().collect()
    }

    /// Refuses classes of which it is not clear which are harmless.
    pub fn check_classes(&self) -> Result<()> {
        check_harmless(&self.classes, &self.stated_harmless)
    }

    /// The same at a site of a fleet, which may leave the harmless class to the others.
    #[cfg(feature = "fleet")]
    pub fn check_own_classes(&self) -> Result<()> {
        let classes = self.classes.iter().chain(&self.harmless).cloned().unique().collect_vec();
        check_harmless(&classes, &self.stated_harmless)
    }

    /// Refuses settings that these sites cannot follow.
    pub fn check_sites(&self, settings: &Settings) -> Result<()> {
        let sites = self.sites();
        if let Some(name) = settings.sites.keys().find(|name| !sites.contains_key(name.as_str())) {
            let cause = format!("the settings name a site {name:?} that has no recordings");
            return Err(Error::invalid(
                cause,
                format!("use one of {:?}", sites.keys().collect_vec()),
            ));
        }
        match sites.iter().find(|(_, own)| own.iter().all(|&at| self.class(at).is_none())) {
            Some((name, _)) if !settings.downstream.federated => {
                let cause =
                    format!("site {name:?} has no labelled recordings, so it cannot train alone");
                Err(Error::invalid(cause, "label some, or set `downstream.federated` to true"))
            }
            _ => Ok(()),
        }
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

/// The readable recordings to train on and to test on. All unreadable ones are named together.
fn read(dataset: &Dataset, input: Input, skip: bool, watcher: Watcher) -> Result<[Vec<Sample>; 2]> {
    let sets = [&dataset.entries[..], dataset.test.as_deref().unwrap_or_default()];
    watcher.begin("reading", sets[0].len() + sets[1].len());
    let (mut samples, mut unreadable) = ([Vec::new(), Vec::new()], Vec::new());
    for (entries, samples) in sets.into_iter().zip(&mut samples) {
        for (at, (entry, result)) in encode(entries, input).enumerate() {
            if at.is_multiple_of(CHUNK) {
                watcher.go_on()?;
                watcher.advance(CHUNK.min(entries.len() - at));
            }
            match result {
                Ok(encoded) => samples.push(Sample { entry: entry.clone(), encoded }),
                Err(error) => unreadable.push(error.to_string()),
            }
        }
    }
    match Error::Unreadable(unreadable) {
        Error::Unreadable(none) if none.is_empty() => {}
        error if skip && !samples[0].is_empty() => {
            watcher.warn(format!("{error}\ngoing on without them"))
        }
        error => return Err(error),
    }
    Ok(samples)
}

/// Raw input takes the shape of the first sequence.
fn input_for(settings: &Settings, entries: &[Entry]) -> Input {
    if let Some(input) = settings.prpd_input() {
        return input;
    }
    let first = entries.iter().find_map(|entry| {
        entry.source.load().ok()?.sequence().map(|sequence| (sequence.cycles, sequence.phases))
    });
    // With no sequence at all, reading will say what is wrong with each file.
    let (cycles, phases) = first.unwrap_or((1, 1));
    Input::Raw { cycles, phases }
}

/// Amplitude separates the classes, so levels should all mean the same.
fn warn_of_mixed_scales<'a>(
    read: impl Iterator<Item = (&'a Entry, &'a Encoded)>,
    watcher: Watcher,
) {
    let mut sites = BTreeMap::<_, Vec<_>>::new();
    read.for_each(|(entry, one)| sites.entry(&entry.site).or_default().push(&one.origin));
    let scales_of = |origins: &[&Origin]| {
        Encoding::new(SiteOptions::default(), origins.iter().copied()).scales()
    };
    let of_sites = sites.iter().map(|(site, origins)| (site, scales_of(origins))).collect_vec();
    for (site, scales) in of_sites.iter().filter(|(_, scales)| scales.len() > 1) {
        watcher.warn(format!(
            "the recordings of site {site:?} have different amplitude ranges: {}\nhint: state one unit and range in dataset.toml",
            either(scales)
        ));
    }
    let mut ranges = of_sites.iter().filter_map(|(site, scales)| Some((site, scales.first()?)));
    if let Some((site, scale)) = ranges.next()
        && let Some((other_site, other)) = ranges.find(|(_, other)| !other.matches(*scale))
    {
        watcher.warn(format!(
            "the sites have different amplitude ranges: {scale} at {site:?}, and {other} at {other_site:?}; \
             each recording is taken as a share of its own range\n\
             hint: if their instruments are alike, state one unit and range in dataset.toml"
        ));
    }
}
