//! Pseudo-labels: a site's unlabelled recordings, with the class that the global model is sure of.

use super::batches::Example;
use super::input::Entrance;
use super::learner::Recipe;
use super::samples::Samples;
use crate::error::Result;
use crate::graph::{Array, Draw, Executor, Graph, Mode, Program, Tensor};
use crate::model::{Head, Scope};
use crate::random::Random;

/// The network learns from balanced classes, and a site's recordings are not balanced. Its odds are
/// multiplied by the site's own counts to this power, or a common class's doubtful recordings would
/// swamp a rare class.
const PRIOR_POWER: f32 = 0.75;
/// Each class gets an equal share of a round, so a few mistakes must not pass for a class of which
/// the site has no labels. It needs this many recordings, and this share of those looked at.
const NEW_CLASS: (usize, f32) = (5, 0.03);

pub struct Teacher<'a> {
    executor: &'a dyn Executor,
    weights: Array,
    program: Box<dyn Program>,
    entrance: Entrance,
    probabilities: Tensor,
    recipe: Recipe,
    classes: usize,
    confidence: f32,
}

impl<'a> Teacher<'a> {
    /// For a classifier of which the whole network trains.
    pub fn new(
        executor: &'a dyn Executor,
        recipe: Recipe,
        classes: usize,
        confidence: f32,
    ) -> Result<Self> {
        let (layout, mut graph) = (recipe.layout(), Graph::default());
        let scope = Scope { layout: &layout, bank: graph.bank(layout.len), mode: Mode::Fixed };
        let entrance = recipe.input.enter(&mut graph, true);
        let features = entrance.features(&mut graph, recipe.backbone, scope);
        let embedding = Head::Projector(recipe.backbone).apply(&mut graph, scope, features, None);
        let logits = Head::Classifier(classes).apply(&mut graph, scope, embedding.into(), None);
        let probabilities = graph.softmax(logits, classes);
        graph.expose(probabilities);
        let weights = executor.zeros(layout.len)?;
        let program = executor.compile(&graph, &[&weights], recipe.input.inference_batch())?;
        Ok(Self {
            executor,
            weights,
            program,
            entrance,
            probabilities,
            recipe,
            classes,
            confidence,
        })
    }

    /// Those of `unlabelled` whose class the network of these `weights` is sure of. Waits for the
    /// device once.
    pub fn label(
        &mut self,
        weights: &Array,
        samples: &Samples,
        (labelled, unlabelled): (&[Example], &[usize]),
        random: &mut Random,
    ) -> Result<Vec<Example>> {
        self.executor.copy(weights, &self.weights)?;
        let (input, mut queued) = (self.recipe.input, Vec::new());
        for batch in unlabelled.chunks(input.inference_batch()) {
            samples.load(&mut *self.program, self.entrance.samples, batch)?;
            // Turned anew each round, so that a chance mistake does not last.
            let turned = |_| Draw { shift: random.below(input.phases()) as u32, ..Draw::NONE };
            let draws: Vec<_> = batch.iter().map(turned).collect();
            let port = self.entrance.draws.expect("an augmented input has draws");
            self.program.write(port, 0, bytemuck::cast_slice(&draws))?;
            self.program.run(batch.len())?;
            queued.push(self.program.read_later(self.probabilities, batch.len())?);
        }
        let values = queued.into_iter().map(|read| read()).collect::<Result<Vec<_>, _>>()?.concat();
        let rows = values.chunks(self.classes.next_multiple_of(4));
        Ok(sure(
            unlabelled.iter().copied().zip(rows),
            &sizes(labelled, self.classes),
            self.confidence,
        ))
    }
}

/// How many of `examples` each class has.
pub fn sizes(examples: &[Example], classes: usize) -> Vec<usize> {
    let mut sizes = vec![0; classes];
    examples.iter().filter_map(|example| example.class).for_each(|class| sizes[class] += 1);
    sizes
}

/// `found` are samples with their probabilities, at a site with so many `labels` of each class.
fn sure<'a>(
    found: impl ExactSizeIterator<Item = (usize, &'a [f32])>,
    labels: &[usize],
    confidence: f32,
) -> Vec<Example> {
    let usual = labels.iter().sum::<usize>() as f32 / labels.len() as f32;
    let prior =
        |&count: &usize| if count > 0 { count as f32 + 1.0 } else { usual }.powf(PRIOR_POWER);
    let priors: Vec<_> = labels.iter().map(prior).collect();
    let needed = NEW_CLASS.0.max((NEW_CLASS.1 * found.len() as f32) as usize);
    let label = |(sample, row): (usize, &[f32])| {
        let odds = || row.iter().zip(&priors).map(|(probability, prior)| probability * prior);
        let (class, best) = odds().enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        (best >= confidence * odds().sum::<f32>()).then_some(Example { sample, class: Some(class) })
    };
    let mut examples: Vec<_> = found.filter_map(label).collect();
    let found = sizes(&examples, labels.len());
    examples.retain(|one| one.class.is_some_and(|c| labels[c] > 0 || found[c] >= needed));
    examples
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classes(rows: &[[f32; 3]], labels: [usize; 3]) -> Vec<usize> {
        let found = rows.iter().map(|row| &row[..]).enumerate();
        sure(found, &labels, 0.9).iter().filter_map(|example| example.class).collect()
    }

    #[test]
    fn a_rare_class_needs_more_evidence_than_a_common_one() {
        let rows = [[0.8, 0.2, 0.0], [0.05, 0.95, 0.0], [0.001, 0.999, 0.0], [f32::NAN; 3]];
        assert_eq!(classes(&rows, [10, 10, 10]), [1, 1]);
        assert_eq!(classes(&rows, [100, 5, 10]), [0, 1]);
    }

    #[test]
    fn a_class_without_labels_needs_several_recordings() {
        assert!(classes(&[[0.0, 0.0, 1.0]; 4], [10, 10, 0]).is_empty());
        assert_eq!(classes(&[[0.0, 0.0, 1.0]; 5], [10, 10, 0]), [2; 5]);
    }
}
