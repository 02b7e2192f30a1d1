//! Pseudo-labels: a site's unlabelled recordings, with the class that the global model is sure of.

use super::batches::Example;
use super::inference::{Forward, Inference, Output};
use super::recipe::Recipe;
use super::samples::Samples;
use crate::data::Input;
use crate::error::Result;
use crate::kernels::{Array, AugmentParams, Executor, Random, Weights};

/// The network learns from balanced classes, and a site's recordings are not balanced. Its odds are
/// multiplied by the site's own counts to this power, or a common class's doubtful recordings would
/// swamp a rare class.
const PRIOR_POWER: f32 = 0.75;
/// Each class gets an equal share of a round, so a few mistakes must not pass for a class of which
/// the site has no labels. It needs this many recordings, and this share of those looked at.
const NEW_CLASS: (usize, f32) = (5, 0.03);
/// The site's labelled recordings on which the teacher is examined each round, and the share of its
/// answers for a class that may be wrong. Mistakes that fill a rare class would outvote the labels
/// and confirm themselves.
const EXAMINED: usize = 64;
const MOST_WRONG: f32 = 0.15;

pub struct Teacher<'a> {
    executor: &'a dyn Executor,
    network: Inference,
    input: Input,
    classes: usize,
    confidence: f32,
}

impl<'a> Teacher<'a> {
    /// For a classifier of which the whole network trains, from `start`.
    pub fn new(
        executor: &'a dyn Executor,
        Recipe { backbone, input, .. }: Recipe,
        start: &Weights,
        classes: usize,
        confidence: f32,
    ) -> Result<Self> {
        let forward = Forward::new(backbone, input, true, Output::Probabilities(classes));
        let network = Inference::compile(executor, forward, start, input.inference_batch())?;
        Ok(Self { executor, network, input, classes, confidence })
    }

    /// Those of `unlabelled` whose class the network of these `weights` is sure of.
    pub fn label(
        &mut self,
        weights: &Array,
        samples: &Samples,
        (labelled, unlabelled): (&[Example], &[usize]),
        random: &mut Random,
    ) -> Result<Vec<Example>> {
        self.executor.copy(weights, &self.network.weights, 0)?;
        let mut known = labelled.to_vec();
        random.shuffle(&mut known);
        known.truncate(EXAMINED);
        let all: Vec<_> = known.iter().map(|one| one.sample).chain(unlabelled.to_vec()).collect();
        // Shifted anew each round, so that a chance mistake does not last.
        let shifted = || AugmentParams {
            shift: random.below(self.input.phases()) as u32,
            ..AugmentParams::NONE
        };
        let rows = self.network.run_augmented(samples, &all, shifted)?;
        let found: Vec<_> = all.into_iter().zip(rows.iter().map(Vec::as_slice)).collect();
        let labels = sizes(labelled, self.classes);
        let (examination, found) = found.split_at(known.len());
        let trusted = trusted(&known, &sure(examination, &labels, self.confidence), self.classes);
        let needed = NEW_CLASS.0.max((NEW_CLASS.1 * found.len() as f32) as usize);
        Ok(keep(sure(found, &labels, self.confidence), &labels, &trusted, needed))
    }
}

/// How many of `examples` each class has.
pub fn sizes(examples: &[Example], classes: usize) -> Vec<usize> {
    let mut sizes = vec![0; classes];
    examples.iter().filter_map(|example| example.class).for_each(|class| sizes[class] += 1);
    sizes
}

/// `found` are samples with their probabilities, at a site with so many `labels` of each class.
fn sure(found: &[(usize, &[f32])], labels: &[usize], confidence: f32) -> Vec<Example> {
    let usual = labels.iter().sum::<usize>() as f32 / labels.len() as f32;
    let prior =
        |&count: &usize| if count > 0 { count as f32 + 1.0 } else { usual }.powf(PRIOR_POWER);
    let priors: Vec<_> = labels.iter().map(prior).collect();
    let label = |&(sample, row): &(usize, &[f32])| {
        let odds = || row.iter().zip(&priors).map(|(probability, prior)| probability * prior);
        let (class, best) = odds().enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        (best >= confidence * odds().sum::<f32>()).then_some(Example { sample, class: Some(class) })
    };
    found.iter().filter_map(label).collect()
}

/// For each class, whether few enough of the `answers` that name it contradict the `known` labels.
fn trusted(known: &[Example], answers: &[Example], classes: usize) -> Vec<bool> {
    let is_wrong = |one: &Example| {
        known.iter().any(|label| label.sample == one.sample && label.class != one.class)
    };
    let wrong: Vec<_> = answers.iter().copied().filter(is_wrong).collect();
    let counts = sizes(&wrong, classes).into_iter().zip(sizes(answers, classes));
    counts.map(|(wrong, all)| wrong as f32 <= MOST_WRONG * all as f32).collect()
}

/// Those of a trusted class, which without labels at the site has `needed` of them.
fn keep(
    mut examples: Vec<Example>,
    labels: &[usize],
    trusted: &[bool],
    needed: usize,
) -> Vec<Example> {
    let found = sizes(&examples, labels.len());
    let stands = |class: usize| trusted[class] && (labels[class] > 0 || found[class] >= needed);
    examples.retain(|one| one.class.is_some_and(stands));
    examples
}

#[cfg(test)]
mod tests {
    use super::*;

    fn examples(classes: &[usize]) -> Vec<Example> {
        let example = |(sample, &class)| Example { sample, class: Some(class) };
        classes.iter().enumerate().map(example).collect()
    }

    #[test]
    fn a_rare_class_needs_more_evidence_than_a_common_one() {
        let rows = [[0.8, 0.2, 0.0], [0.05, 0.95, 0.0], [0.001, 0.999, 0.0], [f32::NAN; 3]];
        let found: Vec<_> = rows.iter().map(|row| &row[..]).enumerate().collect();
        assert_eq!(sizes(&sure(&found, &[10, 10, 10], 0.9), 3), [0, 2, 0]);
        assert_eq!(sizes(&sure(&found, &[100, 5, 10], 0.9), 3), [1, 1, 0]);
    }

    #[test]
    fn a_class_without_labels_needs_several_recordings() {
        let kept = |count| keep(examples(&vec![1; count]), &[10, 0], &[true; 2], 5).len();
        assert_eq!([kept(4), kept(5)], [0, 5]);
    }

    #[test]
    fn a_class_that_takes_in_labelled_recordings_of_another_gets_no_pseudo_labels() {
        let trusted = trusted(&examples(&[0, 0, 0, 1, 1]), &examples(&[0, 0, 1, 1, 1]), 2);
        assert_eq!(sizes(&keep(examples(&[0, 1, 1]), &[3, 2], &trusted, 5), 2), [1, 0]);
    }
}
