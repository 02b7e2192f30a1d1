//! From a recording to its class and a verdict.

use itertools::{Itertools, iproduct};

use super::calibration::{Calibration, defect_probability};
use super::diagnosis::{Case, Diagnosis, Evidence, Verdict};
use super::model::{Description, TrainedModel};
use super::novelty::Familiarity;
use super::remarks::Remarks;
use super::sources::{PairHeads, sources};
use super::verdict::Grounds;
use crate::data::encoding::{CHUNK, Encoded, Quiet, Sample, encode, encode_to_diagnose};
use crate::data::{DataError, Entry, Input, Recording, Sequence};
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
    pair_heads: Option<PairHeads>,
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
            pair_heads: None,
            description,
        })
    }

    /// As [`Self::new`]. A model with no outputs for pairs of defects takes those of `lender`, if
    /// its training has left their backbone as it was.
    pub(crate) fn with_pairs_of(
        lender: fn() -> TrainedModel,
        executor: &dyn Executor,
        model: &TrainedModel,
        site: Option<&str>,
    ) -> Result<Self> {
        let mut pair_heads = None;
        if model.description.pairs.is_empty()
            && matches!(model.description.input, Input::Ranks { .. })
        {
            let weights = model.weights_of(site)?;
            pair_heads = PairHeads::new(executor, &model.description, &weights, lender())?;
        }
        Ok(Self { pair_heads, ..Self::new(executor, model, site)? })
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
        Ok(self.diagnoses(&[&(warning, encoded)])?.remove(0))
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
        let mut remarked = |entry: &Entry, mut result: Result<Diagnosis>| {
            // Callers keep many diagnoses, and a report draws only these from their thumbnails.
            for sure in result.iter_mut().filter(|one| one.verdict != Verdict::Review) {
                sure.evidence.thumbnail.shades = Vec::new();
            }
            let warning = result.as_ref().ok().and_then(|one| one.warning.as_deref());
            remarks.add(&entry.source.name(), warning);
            found(entry, result)
        };
        let mut chunks = encode_to_diagnose(entries, self.description.input);
        let mut next = chunks.next();
        while let Some(chunk) = next.take() {
            // The next files are read while the network runs and the answers are printed.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = chunks.next());
                self.answer(chunk, watcher, &mut remarked)
            })?;
        }
        remarks.warnings().for_each(watcher.tell);
        Ok(())
    }

    fn answer<'a, E: From<Error>>(
        &mut self,
        chunk: impl IntoIterator<Item = Read<'a>>,
        watcher: Watcher,
        mut found: impl FnMut(&Entry, Result<Diagnosis>) -> Result<(), E>,
    ) -> Result<(), E> {
        watcher.go_on()?;
        let compared = |(entry, encoded): Read<'a>| {
            let warned =
                |encoded| Ok((self.description.compare(&encoded, &entry.source.name())?, encoded));
            (entry, encoded.map_err(Error::from).and_then(warned))
        };
        let chunk = chunk.into_iter().map(compared).collect_vec();
        let usable = chunk.iter().filter_map(|(_, result)| result.as_ref().ok());
        let (mut diagnoses, count) =
            (self.diagnoses(&usable.collect_vec())?.into_iter(), chunk.len());
        let mut next = |_| diagnoses.next().expect("one each");
        chunk.into_iter().try_for_each(|(entry, result)| found(entry, result.map(&mut next)))?;
        watcher.advance(count);
        Ok(())
    }

    /// Each recording comes with how it differs from training.
    fn diagnoses(&mut self, recordings: &[&(Option<String>, Encoded)]) -> Result<Vec<Diagnosis>> {
        let evidence = self.evidence(&recordings.iter().map(|(_, one)| one).collect_vec())?;
        let warnings = recordings.iter().map(|(warning, _)| warning.clone());
        let mut found =
            evidence.into_iter().zip(warnings).map(|(a, b)| self.judge(a, b)).collect_vec();
        if let Some(heads) = &mut self.pair_heads {
            heads.complete(&self.description, &mut found)?;
        }
        Ok(found)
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
            let mut means = vec![0.0; views[0].len()];
            for view in views {
                means.iter_mut().zip(view).for_each(|(sum, one)| *sum += one / views.len() as f32);
            }
            Evidence {
                logits: means[..outputs].into(),
                features: means[outputs..].into(),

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
            let mut diagnoser = Diagnoser::new(executor, model, site)?;
            for chunk in &alike.chunks(CHUNK) {
                diagnoser.answer(chunk, watcher, |entry, result| {
                    match result {
                        Ok(diagnosis) => cases.push(Case { entry: entry.clone(), diagnosis }),
                        Err(error) => unusable.push(error.to_string()),
                    }
                    Ok::<_, Error>(())
                })?;
            }
        }
        if unusable.is_empty() { Ok(cases) } else { Err(Error::Unreadable(unusable)) }
    }
}
