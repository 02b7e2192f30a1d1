//! The forward pass alone, with batch norm folded into the convolutions.

use std::collections::VecDeque;

use super::input::{Entrance, Input};
use super::samples::Samples;
use crate::error::Result;
use crate::graph::{Array, Draw, Executor, Graph, Mode, Program, Tensor};
use crate::model::{Backbone, EMBEDDING, Head, Layout, Scope, Weights};

/// So that the device never waits for the host to queue the next.
const BATCHES_AHEAD: usize = 3;

/// How far through the network to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Features,
    /// Scaled to length 1.
    Embedding,
    /// Of this many classes.
    Probabilities(usize),
}

pub struct Inference<'a> {
    executor: &'a dyn Executor,
    layout: Layout,
    weights: Array,
    pub graph: Graph,
    pub program: Box<dyn Program>,
    entrance: Entrance,
    output: Tensor,
    capacity: usize,
    /// Floats for each sample, without and with the padding.
    lens: (usize, usize),
}

impl<'a> Inference<'a> {
    pub fn new(
        executor: &'a dyn Executor,
        backbone: Backbone,
        input: Input,
        wanted: Output,
        weights: &Weights,
        capacity: usize,
    ) -> Result<Self> {
        let (heads, len) = match wanted {
            Output::Features => (vec![], backbone.features()),
            Output::Embedding => (vec![Head::Projector(backbone)], EMBEDDING),
            Output::Probabilities(classes) => {
                (vec![Head::Projector(backbone), Head::Classifier(classes)], classes)
            }
        };
        let mut parameters = backbone.parameters();
        parameters.extend(heads.iter().flat_map(|head| head.parameters()));
        let layout = Layout::new(parameters);
        let weights = executor.upload(&layout.pack(weights)?)?;

        let mut graph = Graph::default();
        let scope = Scope { layout: &layout, bank: graph.bank(layout.len), mode: Mode::Fixed };
        let entrance = input.enter(&mut graph, false);
        let features = entrance.features(&mut graph, backbone, scope).tensor;
        let last =
            heads.iter().fold(features, |x, head| head.apply(&mut graph, scope, x.into(), None));
        let output = match wanted {
            Output::Features => last,
            Output::Embedding => graph.normalize(last),
            Output::Probabilities(classes) => graph.softmax(last, classes),
        };
        graph.expose(output);
        let mut program = executor.compile(&graph, &[&weights], capacity)?;
        if let Some(port) = entrance.draws {
            program.write(port, 0, bytemuck::cast_slice(&vec![Draw::NONE; capacity]))?;
        }
        let lens = (len, graph.shape(output).words());
        Ok(Self { executor, layout, weights, graph, program, entrance, output, capacity, lens })
    }

    pub fn set_weights(&mut self, weights: &Weights) -> Result<()> {
        Ok(self.executor.write(&self.weights, 0, &self.layout.pack(weights)?)?)
    }

    /// A row for each of the samples at `indices`.
    pub fn run(&mut self, samples: &Samples, indices: &[usize]) -> Result<Vec<Vec<f32>>> {
        let mut rows = Vec::with_capacity(indices.len());
        let (mut batches, mut queued) = (indices.chunks(self.capacity), VecDeque::new());
        loop {
            for batch in batches.by_ref().take(BATCHES_AHEAD - queued.len()) {
                samples.load(&mut *self.program, self.entrance.samples, batch)?;
                self.program.run(batch.len())?;
                queued.push_back(self.program.read_later(self.output, batch.len())?);
            }
            let Some(values) = queued.pop_front() else { return Ok(rows) };
            rows.extend(values()?.chunks(self.lens.1).map(|row| row[..self.lens.0].to_vec()));
        }
    }
}

/// The root-mean-square distance of embeddings from their mean: near 1 where they point every way,
/// and 0 where the representation has collapsed to one point.
pub fn spread(embeddings: &[Vec<f32>]) -> f32 {
    let count = embeddings.len() as f32;
    let variance = |axis: usize| {
        let mean = embeddings.iter().map(|row| row[axis]).sum::<f32>() / count;
        embeddings.iter().map(|row| (row[axis] - mean).powi(2)).sum::<f32>() / count
    };
    (0..EMBEDDING).map(variance).sum::<f32>().sqrt()
}
