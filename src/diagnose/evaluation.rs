//! Scores a model on labelled recordings.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::diagnosis::{Case, Diagnosis, LearnedFrom, Verdict};
use super::metrics::{ClassScores, Confusion, Rate, Rates, Scores, calibration_error};
use super::model::Description;
use super::remarks::Remarks;

use crate::watcher::Watcher;

/// How well a model did on labelled recordings.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// How the recordings were kept from training.
    pub split: String,
    /// Over all recordings.
    #[serde(flatten)]
    pub overall: Scores,
    /// By class.
    pub classes: BTreeMap<String, ClassScores>,
    /// The model's classes that no recording has, of which the scores say nothing.
    pub untested: Vec<String>,
    /// By site.
    pub sites: BTreeMap<String, Scores>,
    /// Rows are true classes and columns diagnosed ones, both in the order of `classes`.
    pub confusion: Vec<Vec<usize>>,
    /// Defects with the verdict `no_defect`.
    pub missed_defects: usize,
    /// Harmless recordings with the verdict `defect`.
    pub false_alarms: usize,
    /// The share with the verdict `review`.
    pub review_share: f64,
    /// Recordings that the model was trained on.
    pub seen_in_training: usize,
    /// The same, with their intervals.
    pub rates: Rates,
    /// The expected calibration error.
    pub calibration_error: f64,
    /// Absent if the model learned from recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_from: Option<LearnedFrom>,
    /// Each of the model's classes that the labels lack, and the class that it was counted as.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counted_as: BTreeMap<String, String>,
    /// Every recording with its diagnosis, by site.
    #[serde(skip)]
    pub cases: Vec<Case>,
}

/// Scores labelled `cases`, which are sorted by site. `trained_on` holds the fingerprints of the
/// training recordings.
pub fn score(
    model: &Description,
    mut cases: Vec<Case>,
    trained_on: &HashSet<u64>,
    split: &str,
    watcher: Watcher,
) -> Evaluation {
    let labels: BTreeSet<_> = cases.iter().filter_map(|case| case.entry.class.clone()).collect();
    let mut counted_as = model.counts_as.clone();
    counted_as.retain(|narrow, broad| !labels.contains(narrow) && labels.contains(broad));
    for (narrow, broad) in &counted_as {
        cases.iter_mut().for_each(|case| merge(&mut case.diagnosis, narrow, broad));
    }
    let known = &model.classes;
    let apart = known.iter().filter(|class| !counted_as.contains_key(*class));
    let classes: BTreeSet<_> = labels.iter().chain(apart).collect();
    let classes: Vec<_> = classes.into_iter().collect();
    for class in classes.iter().filter(|class| !known.contains(class)) {
        watcher.warn(format!(
            "the model has no class {class:?}, so all its recordings count as wrong"
        ));
    }

    let mut remarks = Remarks::default();
    for Case { entry, diagnosis } in &cases {
        remarks.add(&entry.source.name(), diagnosis.warning.as_deref());
    }
    remarks.warnings().for_each(watcher.tell);
    let found = || cases.iter().map(|case| &case.diagnosis);
    let seen = found().filter(|one| trained_on.contains(&one.evidence.fingerprint)).count();
    if seen > 0 {
        let count = cases.len();
        watcher.warn(format!(
            "the model was trained on {seen} of these {count} recordings, so the scores are too high"
        ));
    }

    let harmless =
        |case: &Case| case.entry.class.iter().any(|class| model.harmless.contains(class));
    let among = |is_harmless: bool, verdict: Verdict| {
        let alike = cases.iter().filter(|case| harmless(case) == is_harmless);
        Rate::new(alike.map(|case| case.diagnosis.verdict == verdict))
    };
    let rates = Rates {
        missed_defects: among(false, Verdict::NoDefect),
        false_alarms: among(true, Verdict::Defect),
        review: Rate::new(found().map(|one| one.verdict == Verdict::Review)),
        unfamiliar: Rate::new(found().map(|one| one.unfamiliar)),
    };
    let confusion = Confusion::new(&classes, &cases);
    let by_site =
        |alike: &[Case]| (alike[0].entry.site.clone(), Confusion::new(&classes, alike).scores());
    let answer = |Case { entry, diagnosis }: &Case| {
        (diagnosis.confidence, entry.class.as_ref() == Some(&diagnosis.class))
    };
    Evaluation {
        split: split.to_owned(),
        overall: confusion.scores(),
        classes: (0..)
            .zip(&classes)
            .map(|(at, &name)| (name.clone(), confusion.class(at)))
            .collect(),
        untested: classes
            .iter()
            .filter(|class| !labels.contains(**class))
            .map(ToString::to_string)
            .collect(),
        sites: cases.chunk_by(|a, b| a.entry.site == b.entry.site).map(by_site).collect(),
        confusion: confusion.0,
        missed_defects: rates.missed_defects.count,
        false_alarms: rates.false_alarms.count,
        review_share: rates.review.share(),
        seen_in_training: seen,
        rates,
        calibration_error: calibration_error(cases.iter().map(answer)),
        learned_from: model.learned_from,
        counted_as,
        cases,
    }
}

/// Gives the probability of the class `narrow` to `broad`.
fn merge(diagnosis: &mut Diagnosis, narrow: &str, broad: &str) {
    let Diagnosis { class, confidence, probabilities, sources, .. } = diagnosis;
    *probabilities.entry(broad.into()).or_default() += probabilities.remove(narrow).unwrap_or(0.0);
    let likeliest = probabilities.iter().max_by(|a, b| a.1.total_cmp(b.1)).expect("it has `broad`");
    (*class, *confidence) = (likeliest.0.clone(), *likeliest.1);
    sources.iter_mut().filter(|source| *source == narrow).for_each(|source| *source = broad.into());
}
