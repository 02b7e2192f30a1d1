//! Scores a model on labelled recordings.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::diagnosis::{Case, Verdict};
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
    /// Every recording with its diagnosis, by site.
    #[serde(skip)]
    pub cases: Vec<Case>,
}

/// Scores labelled `cases`, which are sorted by site. `trained_on` holds the fingerprints of the
/// training recordings.
pub fn score(
    model: &Description,
    cases: Vec<Case>,
    trained_on: &HashSet<u64>,
    split: &str,
    watcher: Watcher,
) -> Evaluation {
    let known = &model.classes;
    let classes: BTreeSet<_> =
        cases.iter().flat_map(|case| &case.entry.class).chain(known).collect();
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
        sites: cases.chunk_by(|a, b| a.entry.site == b.entry.site).map(by_site).collect(),
        confusion: confusion.0,
        missed_defects: rates.missed_defects.count,
        false_alarms: rates.false_alarms.count,
        review_share: rates.review.share(),
        seen_in_training: seen,
        rates,
        calibration_error: calibration_error(cases.iter().map(answer)),
        cases,
    }
}
