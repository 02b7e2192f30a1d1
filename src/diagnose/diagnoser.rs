//! From a recording to its class and a verdict.

use itertools::{Itertools, iproduct};

use super::calibration::{Calibration, defect_probability};
use super::diagnosis::{Case, Diagnosis, Evidence};
use super::model::{Description, TrainedModel};
use super::novelty::Familiarity;
use super::remarks::Remarks;
use super::sources::sources;
use super::verdict::Grounds;
use crate::data::encoding::{CHUNK, Encoded, Quiet, Sample, encode};
use crate::data::{DataError, Entry, Recording, Sequence};
use crate::error::{Error, Result};
use crate::kernels::Executor;
use crate::train::{Inference, Output, Samples};
use crate::watcher::Watcher;

/// The phase bins that a file may have too.
const PHASES: std::ops::RangeInclusive<usize> = 2..=2048;

/// An entry with its encoded recording, or with the reason that it has none.
type Read<'a> = (&'a Entry, Result<Encoded, DataError>);

/// A model that is compiled for a device, and stays there for any number of diagnoses.
pub struct Diagnoser {
    description: Description,
    network: Inference,
    calibration: Calibration,
    familiarity: Option<Familiarity>,
}

impl Diagnoser {
    pub(crate) fn new(
        executor: &dyn Executor,
        model: &TrainedModel,
        site: Option<&str>,
    ) -> Result<Self> {
        let (description, weights) = (model.description.clone(), model.weights_of(site)?);
        let Description { backbone, input, .. } = description;
        let output = Output::Evidence(description.outputs());
        Ok(Self {
            network: Inference::new(executor, backbone, input, output, &weights)?,
            calibration: description.calibration_of(site)?,
            familiarity: Familiarity::stored_in(&weights, backbone.features()),
            description,
        })
    }

    /// What the model lacks for its verdicts to mean all that they should.
    pub(crate) fn caution(&self) -> Option<String> {
        let lacks = [
            (self.calibration.recordings == 0, "its confidence is not calibrated"),
            (self.familiarity.is_none(), "only blank or saturated recordings count as unfamiliar"),
            (
                !self.calibration.bounds_misses(),
                "it has too few labelled defects to give no_defect",
            ),
            (!self.description.defects().contains(&false), "it takes all its classes for defects"),
        ];
        let lacks: Vec<_> = lacks.into_iter().filter_map(|(is, text)| is.then_some(text)).collect();
        (!lacks.is_empty()).then(|| format!("model: {}", lacks.join(", and ")))
    }

    /// Diagnoses an array in memory: the peak amplitude in each of `phases` phase bins, cycle after
    /// cycle. 0 is no pulse, and 255 is the full scale that the training data had.
    pub fn diagnose(&mut self, levels: &[u8], phases: usize) -> Result<Diagnosis> {
        let (name, len) = ("the array", levels.len());
        if !PHASES.contains(&phases) || len == 0 || !len.is_multiple_of(phases) {
            let cause = format!("{name} has {len} levels in cycles of {phases} phase bins");
            return Err(Error::invalid(cause, "pass one or more whole cycles of 2 to 2048 bins"));
        }
        let sequence = Sequence { cycles: len / phases, phases, levels: levels.into() };
        let encoded = Encoded::of(name, &Recording::Sequence(sequence), self.description.input)?;
        let warning = self.description.compare(&encoded, name)?;
        let evidence = self.evidence(&[&encoded])?.remove(0);
        Ok(self.judge(evidence, warning))
    }

    /// Reads `entries` and hands each to `found` as soon as it has its diagnosis, or the reason that
    /// it has none. An error of `found` ends the work.
    pub fn diagnose_files<E: From<Error>>(
        &mut self,
        entries: &[Entry],
        watcher: Watcher,
        mut found: impl FnMut(&Entry, Result<Diagnosis>) -> Result<(), E>,
    ) -> Result<(), E> {
        watcher.begin("diagnosing", entries.len());
        let mut remarks = Remarks::default();
        self.stream(encode(entries, self.description.input), watcher, |entry, result| {
            let warning = result.as_ref().ok().and_then(|one| one.warning.as_deref());
            remarks.add(&entry.source.name(), warning);
            found(entry, result)
        })?;
        remarks.warnings().for_each(watcher.tell);
        Ok(())
    }

    fn stream<'a, E: From<Error>>(
        &mut self,
        recordings: impl Iterator<Item = Read<'a>>,
        watcher: Watcher,
        mut found: impl FnMut(&Entry, Result<Diagnosis>) -> Result<(), E>,
    ) -> Result<(), E> {
        for chunk in &recordings.chunks(CHUNK) {
            watcher.go_on()?;
            let compared = |(entry, encoded): Read<'a>| {
                let warned = |encoded| {
                    Ok((self.description.compare(&encoded, &entry.source.name())?, encoded))
                };
                (entry, encoded.map_err(Error::from).and_then(warned))
            };
            let chunk = chunk.map(compared).collect_vec();
            let usable = chunk.iter().filter_map(|(_, result)| Some(&result.as_ref().ok()?.1));
            let (mut evidence, count) =
                (self.evidence(&usable.collect_vec())?.into_iter(), chunk.len());
            let mut judge = |(warning, _)| self.judge(evidence.next().expect("one each"), warning);
            chunk
                .into_iter()
                .try_for_each(|(entry, result)| found(entry, result.map(&mut judge)))?;
            watcher.advance(count);
        }
        Ok(())
    }

    fn evidence(&mut self, recordings: &[&Encoded]) -> Result<Vec<Evidence>> {
        let Description { input, phase_shifts: shifts, .. } = &self.description;
        let outputs = self.description.outputs();
        let views = iproduct!(recordings, shifts).map(|(one, &shift)| one.shifted(*input, shift));
        let indices = (0..recordings.len() * shifts.len()).collect_vec();
        let rows = self.network.run(&Samples::on_host(views), &indices)?;
        if rows.iter().flatten().any(|value| !value.is_finite()) {
            let hint = "the model may be damaged, so copy it again; on a GPU in f16, use f32";
            return Err(Error::invalid("the network's output is not a finite number", hint));
        }
        let evidence = |(views, recording): (&[Vec<f32>], &&Encoded)| {
            let mean = |at: usize| views.iter().map(|view| view[at] / views.len() as f32).sum();
            Evidence {
                logits: (0..outputs).map(mean).collect(),
                features: (outputs..views[0].len()).map(mean).collect(),
                activity: recording.activity,
                blank: recording.blank,
                fingerprint: recording.fingerprint,
                thumbnail: recording.thumbnail(*input),
                profile: recording.profile.clone(),
            }
        };
        Ok(rows.chunks(shifts.len()).zip(recordings).map(evidence).collect())
    }

    fn judge(&self, evidence: Evidence, warning: Option<String>) -> Diagnosis {
        let description = &self.description;
        let probabilities = self.calibration.probabilities(&evidence.logits, &description.pairs);
        let defect_probability = defect_probability(&probabilities, &description.defects());
        let novelty = self.familiarity.as_ref().map(|known| known.novelty(&evidence.features));
        let unfamiliar = evidence.blank || !novelty.is_none_or(|novelty| novelty <= 1.0);
        let grounds = Grounds {
            evidence: &evidence,
            defect_probability,
            unfamiliar,
            difference: warning.as_deref(),
            calibration: self.calibration,
            quiet: description.encoding.quiet.unwrap_or(Quiet::USUAL),
        };
        let ((verdict, reason), is_dead) = (grounds.verdict(), grounds.is_dead());
        let class = probabilities.iter().position_max_by(|a, b| a.total_cmp(b));
        let class = class.expect("a model has classes");
        Diagnosis {
            class: description.classes[class].clone(),
            confidence: probabilities[class],
            sources: match is_dead {
                true => Vec::new(),
                false => sources(description, &self.calibration, &evidence.logits, class),
            },
            probabilities: description.classes.iter().cloned().zip(probabilities).collect(),
            defect_probability,
            unfamiliar,
            novelty,
            verdict,
            reason,
            measurements: evidence.profile.measurements.clone(),
            warning,
            learned_from: description.learned_from,
            evidence,
        }
    }
}

/// Diagnoses whole sets of recordings, site by site, or names every unusable one.
#[derive(Clone, Copy)]
pub struct Examiner<'a> {
    pub executor: &'a dyn Executor,
    pub model: &'a TrainedModel,
    /// Whose network to use for all. Without it, each recording has its own site's.
    pub site: Option<&'a str>,
    pub watcher: Watcher<'a>,
}

impl Examiner<'_> {
    pub fn files<'e>(
        self,
        stage: &'static str,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> Result<Vec<Case>> {
        let entries = entries.sorted_by_key(|entry| &entry.site);
        self.examine(stage, entries.len(), encode(entries, self.model.description.input))
    }

    pub fn samples<'e>(
        self,
        stage: &'static str,
        samples: impl Iterator<Item = &'e Sample>,
    ) -> Result<Vec<Case>> {
        let samples = samples.sorted_by_key(|sample| &sample.entry.site);
        self.examine(stage, samples.len(), samples.map(|one| (&one.entry, Ok(one.encoded.clone()))))
    }

    fn examine<'e>(
        self,
        stage: &'static str,
        count: usize,
        recordings: impl Iterator<Item = Read<'e>>,
    ) -> Result<Vec<Case>> {
        let Self { executor, model, site, watcher } = self;
        if count > 0 {
            watcher.begin(stage, count);
        }
        let own =
            |(entry, _): &Read<'e>| (!model.description.sites.is_empty()).then_some(&*entry.site);
        let (mut cases, mut unusable) = (Vec::new(), Vec::new());
        for (site, alike) in &recordings.chunk_by(|read| site.or(own(read))) {
            Diagnoser::new(executor, model, site)?.stream(alike, watcher, |entry, result| {
                match result {
                    Ok(diagnosis) => cases.push(Case { entry: entry.clone(), diagnosis }),
                    Err(error) => unusable.push(error.to_string()),
                }
                Ok::<_, Error>(())
            })?;
        }
        if unusable.is_empty() { Ok(cases) } else { Err(Error::Unreadable(unusable)) }
    }
}
