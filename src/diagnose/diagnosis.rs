//! From a recording to its class and a verdict.

use std::collections::BTreeMap;

use serde::Serialize;

use super::calibration::{Calibration, defect_probability};
use super::model::TrainedModel;
use super::novelty::Familiarity;
use crate::data::encoding::{Encoded, Encoder};
use crate::data::{Entry, Source};
use crate::error::{Error, Result};
use crate::kernels::Executor;
use crate::train::{Inference, Output, Samples};
use crate::watcher::{Event, Watcher};

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Defect,
    Review,
    NoDefect,
}

impl Verdict {
    pub const ALL: [Self; 3] = [Self::Defect, Self::Review, Self::NoDefect];

    pub fn name(self) -> &'static str {
        match self {
            Self::Defect => "defect",
            Self::Review => "review",
            Self::NoDefect => "no_defect",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    pub class: String,
    pub confidence: f32,
    pub probabilities: BTreeMap<String, f32>,
    pub defect_probability: f32,
    /// The recording is blank, saturated or unlike the training data, so the class means little.
    pub unfamiliar: bool,
    /// Its distance from the training data, as a multiple of the most that is familiar.
    pub novelty: Option<f32>,
    pub verdict: Verdict,
    /// How the recording's kind or unit differs from training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip)]
    pub evidence: Evidence,
}

/// What a diagnosis rests on. The network's outputs are means over the model's phase shifts.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub logits: Vec<f32>,
    pub features: Vec<f32>,
    /// The mean of the network's input, which grows with the pulses' number and spread.
    pub activity: f32,
    pub blank: bool,
    pub fingerprint: u64,
}

/// A recording and its diagnosis.
#[derive(Clone, Debug)]
pub struct Case {
    pub entry: Entry,
    pub diagnosis: Diagnosis,
}

pub struct Diagnoser<'a> {
    executor: &'a dyn Executor,
    model: &'a TrainedModel,
    encoder: Encoder,
    inference: Inference,
    calibration: Calibration,
    familiarity: Option<Familiarity>,
}

impl<'a> Diagnoser<'a> {
    pub fn new(
        executor: &'a dyn Executor,
        model: &'a TrainedModel,
        site: Option<&str>,
    ) -> Result<Self> {
        let (description, weights) = (&model.description, model.weights_of(site)?);
        let (backbone, input) = (description.backbone, description.input);
        let (output, capacity) =
            (Output::Evidence(description.classes.len()), input.inference_batch());
        Ok(Self {
            executor,
            model,
            encoder: Encoder::new(input),
            inference: Inference::new(executor, backbone, input, output, &weights, capacity)?,
            calibration: description.calibration_of(site)?,
            familiarity: Familiarity::stored_in(&weights, backbone.features()),
        })
    }

    /// What the model lacks for its verdicts to mean all that they should.
    pub fn caution(&self) -> Option<Event> {
        let lacks = [
            (self.calibration.recordings == 0, "its confidence is not calibrated"),
            (self.familiarity.is_none(), "only blank or saturated recordings count as unfamiliar"),
        ];
        let lacks: Vec<_> = lacks.into_iter().filter_map(|(is, text)| is.then_some(text)).collect();
        (!lacks.is_empty()).then(|| Event::Note(format!("model: {}", lacks.join(", and "))))
    }

    /// Each source's diagnosis or its own error. Pass [`Encoder::CHUNK`] sources at a time.
    pub fn diagnose(&mut self, sources: &[&Source]) -> Result<Vec<Result<Diagnosis>>> {
        let description = &self.model.description;
        let compared = |(read, source): (Result<Encoded>, &&Source)| {
            let read = read?;
            Ok((description.compare(&read, source)?, read))
        };
        let recordings: Vec<Result<_>> =
            self.encoder.encode(sources).into_iter().zip(sources).map(compared).collect();
        let readable: Vec<_> = recordings.iter().flatten().map(|(_, read)| read).collect();
        let mut rows = self.mean_outputs(&readable)?.into_iter();
        let mut diagnose = |(warning, read): (_, Encoded)| {
            let mut logits = rows.next().expect("a row each");
            let features = logits.split_off(description.classes.len());
            let (blank, fingerprint) = (read.blank, read.fingerprint);
            let cells = read.unpacked(description.input);
            let activity = cells.iter().sum::<f32>() / cells.len() as f32;
            self.judge(Evidence { logits, features, activity, blank, fingerprint }, warning)
        };
        Ok(recordings.into_iter().map(|recording| recording.map(&mut diagnose)).collect())
    }

    fn mean_outputs(&mut self, recordings: &[&Encoded]) -> Result<Vec<Vec<f32>>> {
        let (input, shifts) = (self.model.description.input, &self.model.description.phase_shifts);
        let mut samples = Samples::new(input.shape().words(), 0);
        for (recording, &shift) in itertools::iproduct!(recordings, shifts) {
            samples.extend(self.executor, &recording.shifted(input, shift))?;
        }
        let indices: Vec<_> = (0..recordings.len() * shifts.len()).collect();
        let rows = self.inference.run(&samples, &indices)?;
        if rows.iter().flatten().any(|value| !value.is_finite()) {
            let hint = "the model may be damaged; copy it again, or use --precision f32";
            return Err(Error::invalid("the network's output is not a finite number", hint));
        }
        let mean = |views: &[Vec<f32>]| {
            let at = |at| views.iter().map(|view| view[at] / views.len() as f32).sum();
            (0..views[0].len()).map(at).collect()
        };
        Ok(rows.chunks(shifts.len()).map(mean).collect())
    }

    fn judge(&self, evidence: Evidence, warning: Option<String>) -> Diagnosis {
        let description = &self.model.description;
        let probabilities = self.calibration.probabilities(&evidence.logits);
        let defect_probability = defect_probability(&probabilities, &description.defects());
        let novelty = self.familiarity.as_ref().map(|known| known.novelty(&evidence.features));
        let unfamiliar = evidence.blank || !novelty.is_none_or(|novelty| novelty <= 1.0);
        let verdict = match defect_probability {
            _ if unfamiliar => Verdict::Review,
            found if found >= self.calibration.defect_from => Verdict::Defect,
            found if found < self.calibration.no_defect_below => Verdict::NoDefect,
            _ => Verdict::Review,
        };
        let probabilities: BTreeMap<_, _> =
            description.classes.iter().cloned().zip(probabilities).collect();
        let (class, &confidence) =
            probabilities.iter().max_by(|a, b| a.1.total_cmp(b.1)).expect("a model has classes");
        Diagnosis {
            class: class.clone(),
            confidence,
            probabilities,
            defect_probability,
            unfamiliar,
            novelty,
            verdict,
            warning,
            evidence,
        }
    }
}

/// Diagnoses all of `entries`, site by site, or names every unreadable one. Each has its own site's
/// model unless `site` names one for all.
pub fn examine<'a>(
    executor: &dyn Executor,
    model: &TrainedModel,
    entries: impl IntoIterator<Item = &'a Entry>,
    site: Option<&str>,
    (stage, watcher): (&'static str, Watcher),
) -> Result<Vec<Case>> {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_key(|entry| &entry.site);
    if !entries.is_empty() {
        watcher.begin(stage, entries.len());
    }
    let one_model = site.is_some() || model.description.sites.is_empty();
    let (mut cases, mut unreadable) = (Vec::new(), Vec::new());
    for alike in entries.chunk_by(|a, b| one_model || a.site == b.site) {
        let mut diagnoser = Diagnoser::new(executor, model, site.or(Some(&alike[0].site)))?;
        for chunk in alike.chunks(Encoder::CHUNK) {
            watcher.go_on()?;
            let sources: Vec<_> = chunk.iter().map(|entry| &entry.source).collect();
            for (&entry, result) in chunk.iter().zip(diagnoser.diagnose(&sources)?) {
                match result {
                    Ok(diagnosis) => cases.push(Case { entry: entry.clone(), diagnosis }),
                    Err(error) => unreadable.push(error.to_string()),
                }
            }
            watcher.advance(chunk.len());
        }
    }
    if unreadable.is_empty() { Ok(cases) } else { Err(Error::Unreadable(unreadable)) }
}
