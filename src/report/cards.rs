//! A card for each sensor or recording that needs attention: what was found, and what to do.

use std::collections::HashMap;

use itertools::Itertools;

use super::advice::{advice, name_of};
use super::experience::Experience;
use super::page::Card;
use super::pattern::{MOST_CLUSTERS, pattern};
use super::trend::trends;
use crate::data::encoding::{Cluster, read_in_chunks};
use crate::data::{DataError, Reading, Source};
use crate::diagnose::{Case, Diagnosis, Sensor, Verdict};

const SURE_OF_THE_CLASS: f32 = 0.7;

/// A sensor with the recording on which its verdict rests, or a recording alone.
pub struct Subject<'a> {
    pub case: &'a Case,
    pub sensor: Option<&'a Sensor>,
}

/// `all` are the cases that the sensors were made from.
pub fn cards(subjects: &[Subject], all: &[Case], experience: &Experience) -> Vec<Card> {
    // A diagnosis keeps only a thumbnail, so the few recordings that are drawn are read again.
    let found = |one: &Subject<'_>| (one.case.entry.source.name(), one.case.diagnosis.clone());
    let found: HashMap<_, _> = subjects.iter().map(found).collect();
    let draw = |source: &Source, reading: Reading| {
        let (Diagnosis { evidence, measurements, .. }, now) =
            (&found[&source.name()], &reading.recording);
        let is_same =
            now.checksum() == evidence.fingerprint || now.fingerprint() == evidence.fingerprint;
        Ok::<_, DataError>(is_same.then(|| pattern(&reading, measurements)))
    };
    let patterns = read_in_chunks(subjects.iter().map(|one| &one.case.entry), draw).flatten();
    let card = |(subject, (_, pattern)): (&Subject, (_, Result<Option<_>, _>))| {
        let Subject { case: Case { entry, diagnosis }, sensor } = subject;
        let history = sensor.iter().flat_map(|one| &one.history).map(|&at| &all[at]).collect_vec();
        let pattern = pattern.ok().flatten();
        let gone = pattern.is_none().then_some("It has changed since, and is not drawn.".into());
        let recorded =
            subject.case.date().map(|date| format!("Recorded {}.", date.replace('T', " ")));
        let file = sensor.map(|_| format!("{}.", entry.source.name()));
        let notes = [file, recorded, gone, Some(experience.of_class(&diagnosis.class))];
        Card {
            name: sensor.map_or_else(|| entry.source.name(), |one| one.group.clone()),
            verdict: subject.verdict(),
            finding: subject.finding(),
            advice: subject.advice(),
            figures: subject.figures(),
            charts: pattern.into_iter().chain(trends(&history, &diagnosis.measurements)).collect(),
            note: notes.into_iter().flatten().join(" "),
        }
    };
    subjects.iter().zip(patterns).map(card).collect()
}

/// With a capital and a full stop.
fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

impl Subject<'_> {
    fn verdict(&self) -> Verdict {
        self.sensor.map_or(self.case.diagnosis.verdict, |one| one.verdict)
    }

    fn is_silent(&self) -> bool {
        self.sensor.is_some_and(|one| one.silent_days.is_some())
    }

    fn finding(&self) -> String {
        let name = |class: &String| name_of(class).to_owned();
        let mut defects = self.case.diagnosis.sources.iter().map(name);
        let defects = defects
            .next()
            .map(|first| defects.fold(first, |all, next| all + " and " + &next.to_lowercase()));
        let trend = self.sensor.and_then(|one| one.activity);
        match (self.verdict(), defects) {
            (Verdict::NoDefect, _) => "No defect".into(),
            (Verdict::Review, _) if self.is_silent() => "Silent".into(),
            (Verdict::Review, Some(defects)) => format!("Perhaps {}", defects.to_lowercase()),
            (Verdict::Review, None) => "Not sure".into(),
            (Verdict::Defect, defects) => {
                [defects.as_deref().unwrap_or("A defect")].into_iter().chain(trend).join(", ")
            }
        }
    }

    /// What it means, and the next step.
    fn advice(&self) -> [String; 2] {
        let Diagnosis { class, confidence, reason, .. } = &self.case.diagnosis;
        let reason = self.sensor.map_or(reason, |one| &one.reason).as_deref().map(sentence);
        let (meaning, next_step) = match (self.verdict(), advice(class)) {
            (Verdict::Defect, Some(known)) => (Some(known.meaning), known.next_step),
            (Verdict::Defect, None) => (
                Some("The model's labels name this kind of defect."),
                "Confirm it with a second measurement, and follow your own procedure for it.",
            ),
            (Verdict::Review, _) if self.is_silent() => {
                (None, "Check the sensor, its cable, and the transfer of its files.")
            }
            (Verdict::Review, _) => {
                (None, "Have a specialist look at the pattern, and record it again.")
            }
            (Verdict::NoDefect, _) => (
                Some("The sensor hears noise, and no partial discharge."),
                "Go on with the usual monitoring.",
            ),
        };
        let is_unsure = self.verdict() == Verdict::Defect && *confidence < SURE_OF_THE_CLASS;
        let doubt = is_unsure.then_some("It may be another kind of defect.");
        [meaning.into_iter().chain(doubt).chain(reason.as_deref()).join(" "), next_step.into()]
    }

    fn figures(&self) -> Vec<(String, String)> {
        let found @ Diagnosis { measurements: measured, .. } = &self.case.diagnosis;
        let seen =
            self.sensor.map(|one| format!("{} of {} recordings", one.defect, one.recordings));
        let figures = [
            ("Peak", measured.peak.map(|peak| measured.written(peak))),
            ("Rate", measured.rate()),
            ("Noise floor", measured.noise_floor.map(|floor| measured.written(floor))),
            ("Class", Some(format!("{}, {:.0}%", found.class, 100.0 * found.confidence))),
            ("Defect in", seen),
            (
                "Since",
                self.sensor.and_then(|one| Some(one.defect_since.as_ref()?.get(..10)?.into())),
            ),
        ];
        let cluster = |(Cluster { from_deg, to_deg, peak, .. }, number): (&Cluster, usize)| {
            let window = format!("{from_deg:.0}° to {to_deg:.0}°, {}", measured.written(*peak));
            (format!("Cluster {number}"), window)
        };
        let known = figures.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        known.chain(measured.clusters.iter().take(MOST_CLUSTERS).zip(1..).map(cluster)).collect()
    }
}
