//! Scores a model on labelled recordings.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::diagnosis::{Diagnoser, Remarks, Verdict, is_defect};
use super::encoder::Encoder;
use super::trained_model::TrainedModel;
use super::{Event, Watcher};
use crate::data::Entry;
use crate::error::{Error, Result};
use crate::graph::Executor;

#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// How the recordings were kept from training.
    pub split: String,
    #[serde(flatten)]
    pub overall: Scores,
    pub classes: BTreeMap<String, ClassScores>,
    pub sites: BTreeMap<String, Scores>,
    /// Rows are true classes and columns diagnosed ones, both in the order of `classes`.
    pub confusion: Vec<Vec<usize>>,
    /// Defects with the verdict `no_defect`.
    pub missed_defects: usize,
    /// Harmless recordings with the verdict `defect`.
    pub false_alarms: usize,
    pub review_share: f64,
    /// Recordings that the model was trained on.
    pub seen_in_training: usize,
}

/// The means are over the classes that have recordings.
#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    pub recordings: usize,
    pub accuracy: f64,
    pub balanced_accuracy: f64,
    pub macro_f1: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct ClassScores {
    pub recordings: usize,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

struct Outcome<'a> {
    site: &'a str,
    truth: usize,
    diagnosed: usize,
    verdict: Verdict,
}

/// Rows are true classes and columns diagnosed ones.
pub struct Confusion(pub Vec<Vec<usize>>);

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Confusion {
    fn new<'a>(classes: usize, outcomes: impl Iterator<Item = &'a Outcome<'a>>) -> Self {
        let mut counts = vec![vec![0; classes]; classes];
        outcomes.for_each(|outcome| counts[outcome.truth][outcome.diagnosed] += 1);
        Self(counts)
    }

    pub fn class(&self, class: usize) -> ClassScores {
        let (right, recordings) = (self.0[class][class], self.0[class].iter().sum());
        let diagnosed: usize = self.0.iter().map(|row| row[class]).sum();
        let (precision, recall) = (ratio(right, diagnosed), ratio(right, recordings));
        ClassScores { recordings, precision, recall, f1: ratio(2 * right, recordings + diagnosed) }
    }

    pub fn scores(&self) -> Scores {
        let all = 0..self.0.len();
        let present: Vec<_> = all
            .clone()
            .map(|class| self.class(class))
            .filter(|class| class.recordings > 0)
            .collect();
        let mean = |of: fn(&ClassScores) -> f64| {
            present.iter().map(of).sum::<f64>() / present.len() as f64
        };
        let recordings = present.iter().map(|class| class.recordings).sum();
        Scores {
            recordings,
            accuracy: ratio(all.map(|class| self.0[class][class]).sum(), recordings),
            balanced_accuracy: mean(|class| class.recall),
            macro_f1: mean(|class| class.f1),
        }
    }
}

/// Scores the labelled `entries`, each with its own site's model unless `site` names one for all.
/// `trained_on` holds the fingerprints of the training recordings.
pub fn evaluate(
    executor: &dyn Executor,
    model: &TrainedModel,
    entries: &[Entry],
    site: Option<&str>,
    trained_on: &HashSet<u64>,
    split: &str,
    watcher: Watcher,
) -> Result<Evaluation> {
    let mut labelled: Vec<_> =
        entries.iter().filter_map(|entry| Some((entry, entry.class.as_ref()?))).collect();
    labelled.sort_by_key(|(entry, _)| &entry.site);
    let Some((first, _)) = labelled.first() else {
        return Err(Error::invalid(
            "no recording has a class",
            "put them in class folders, or use `ssafl diagnose`",
        ));
    };
    let known = &model.description.classes;
    let classes: BTreeSet<_> = labelled.iter().map(|&(_, class)| class).chain(known).collect();
    let classes: Vec<_> = classes.into_iter().collect();
    for class in classes.iter().filter(|class| !known.contains(class)) {
        (watcher.tell)(Event::Warning(format!(
            "the model has no class {class:?}, so all of it counts as wrong"
        )));
    }
    let index = |class: &String| classes.binary_search(&class).expect("every class is listed");

    (watcher.tell)(Event::Stage { name: "evaluating", done: 0, total: labelled.len() });
    let mut diagnoser = Diagnoser::new(executor, model, site.or(Some(&first.site)))?;
    let (mut outcomes, mut unreadable, mut seen_in_training) = (Vec::new(), Vec::new(), 0);
    let mut remarks = Remarks::default();
    for of_site in labelled.chunk_by(|a, b| a.0.site == b.0.site) {
        let own = of_site[0].0.site.as_str();
        diagnoser.use_site(site.or(Some(own)))?;
        for chunk in of_site.chunks(Encoder::CHUNK) {
            watcher.go_on()?;
            let sources: Vec<_> = chunk.iter().map(|(entry, _)| &entry.source).collect();
            for ((entry, class), result) in chunk.iter().zip(diagnoser.diagnose(&sources)?) {
                match result {
                    Ok(found) => {
                        remarks.add(&entry.source.name(), found.warning.as_deref());
                        seen_in_training += usize::from(trained_on.contains(&found.fingerprint));
                        let (truth, diagnosed) = (index(class), index(&found.class));
                        outcomes.push(Outcome {
                            site: own,
                            truth,
                            diagnosed,
                            verdict: found.verdict,
                        });
                    }
                    Err(error) => unreadable.push(error.to_string()),
                }
            }
            (watcher.tell)(Event::Advance { steps: chunk.len(), loss: None });
        }
    }
    if !unreadable.is_empty() {
        return Err(Error::Unreadable(unreadable));
    }
    remarks.warnings().for_each(watcher.tell);
    if seen_in_training > 0 {
        let count = outcomes.len();
        let text = format!(
            "the model was trained on {seen_in_training} of these {count} recordings, which flatters it"
        );
        (watcher.tell)(Event::Warning(text));
    }

    let confusion = Confusion::new(classes.len(), outcomes.iter());
    let by_site = |alike: &[Outcome]| {
        (alike[0].site.to_owned(), Confusion::new(classes.len(), alike.iter()).scores())
    };
    let count = |verdict, defect| {
        outcomes
            .iter()
            .filter(|o| o.verdict == verdict && is_defect(classes[o.truth]) == defect)
            .count()
    };
    Ok(Evaluation {
        split: split.to_owned(),
        overall: confusion.scores(),
        classes: classes
            .iter()
            .enumerate()
            .map(|(at, &name)| (name.clone(), confusion.class(at)))
            .collect(),
        sites: outcomes.chunk_by(|a, b| a.site == b.site).map(by_site).collect(),
        confusion: confusion.0,
        missed_defects: count(Verdict::NoDefect, true),
        false_alarms: count(Verdict::Defect, false),
        review_share: ratio(
            count(Verdict::Review, true) + count(Verdict::Review, false),
            outcomes.len(),
        ),
        seen_in_training,
    })
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::Confusion;

    #[test]
    fn a_class_without_recordings_is_left_out_of_the_means() {
        let scores = Confusion(vec![vec![8, 1, 1], vec![1, 1, 0], vec![0, 0, 0]]).scores();
        assert_relative_eq!(scores.accuracy, 9.0 / 12.0);
        assert_relative_eq!(scores.balanced_accuracy, (0.8 + 0.5) / 2.0);
        assert_relative_eq!(scores.macro_f1, (16.0 / 19.0 + 0.5) / 2.0);
    }
}
