//! From a recording to its class and a verdict.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Event;
use super::encoder::{Encoded, Encoder};
use super::inference::{Inference, Output};
use super::samples::Samples;
use super::trained_model::TrainedModel;
use crate::data::Source;
use crate::error::Result;
use crate::graph::Executor;

const HARMLESS: [&str; 2] = ["noise", "normal"];
/// A verdict needs this much probability; anything less is for review.
const SURE: f32 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Defect,
    Review,
    NoDefect,
}

impl Verdict {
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
    /// The recording is blank or saturated, so the class means nothing.
    pub unfamiliar: bool,
    pub verdict: Verdict,
    /// How the recording's kind or unit differs from training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip)]
    pub fingerprint: u64,
}

pub(super) fn is_defect(class: &str) -> bool {
    !HARMLESS.contains(&class)
}

impl Diagnosis {
    fn new(
        classes: &[String],
        probabilities: Vec<f32>,
        recording: &Encoded,
        warning: Option<String>,
    ) -> Self {
        let probabilities: BTreeMap<_, _> = classes.iter().cloned().zip(probabilities).collect();
        let (class, &confidence) =
            probabilities.iter().max_by(|a, b| a.1.total_cmp(b.1)).expect("a model has classes");
        let defects = probabilities.iter().filter(|(class, _)| is_defect(class));
        let defect_probability =
            defects.fold(0.0, |sum, (_, probability)| sum + probability).min(1.0);
        let verdict = match defect_probability {
            _ if recording.blank => Verdict::Review,
            probability if probability >= SURE => Verdict::Defect,
            probability if probability <= 1.0 - SURE => Verdict::NoDefect,
            _ => Verdict::Review,
        };
        let (class, unfamiliar, fingerprint) =
            (class.clone(), recording.blank, recording.fingerprint);
        Self {
            class,
            confidence,
            probabilities,
            defect_probability,
            unfamiliar,
            verdict,
            warning,
            fingerprint,
        }
    }
}

pub struct Diagnoser<'a> {
    executor: &'a dyn Executor,
    model: &'a TrainedModel,
    encoder: Encoder,
    inference: Inference<'a>,
}

impl<'a> Diagnoser<'a> {
    pub fn new(
        executor: &'a dyn Executor,
        model: &'a TrainedModel,
        site: Option<&str>,
    ) -> Result<Self> {
        let (input, output) =
            (model.description.input, Output::Probabilities(model.description.classes.len()));
        let (weights, capacity) = (model.weights_of(site)?, input.inference_batch());
        let inference = Inference::new(
            executor,
            model.description.backbone,
            input,
            output,
            &weights,
            capacity,
        )?;
        Ok(Self { executor, model, encoder: Encoder::new(input), inference })
    }

    pub fn use_site(&mut self, site: Option<&str>) -> Result<()> {
        self.inference.set_weights(&*self.model.weights_of(site)?)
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
        let mut samples = Samples::new(description.input.shape().words(), 0);
        recordings
            .iter()
            .flatten()
            .try_for_each(|(_, good)| samples.extend(self.executor, &good.values))?;
        let indices: Vec<_> = (0..recordings.iter().flatten().count()).collect();
        let mut rows = self.inference.run(&samples, &indices)?.into_iter();
        let mut diagnose = |(warning, good)| {
            Diagnosis::new(&description.classes, rows.next().expect("a row each"), &good, warning)
        };
        Ok(recordings.into_iter().map(|recording| recording.map(&mut diagnose)).collect())
    }
}

/// Warnings about recordings, each with the first file and the number that it applies to.
#[derive(Default)]
pub struct Remarks(BTreeMap<String, (String, usize)>);

impl Remarks {
    pub fn add(&mut self, file: &str, warning: Option<&str>) {
        if let Some(warning) = warning {
            self.0.entry(warning.to_owned()).or_insert_with(|| (file.to_owned(), 0)).1 += 1;
        }
    }

    pub fn warnings(self) -> impl Iterator<Item = Event> {
        self.0.into_iter().map(|(warning, (file, count))| {
            let others =
                if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
            Event::Warning(format!("{file}{others}: {warning}"))
        })
    }
}
