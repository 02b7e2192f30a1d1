//! The forward pass alone, with batch norm folded into the convolutions.

use std::collections::VecDeque;

use super::input::{Entrance, Input};
use super::samples::Samples;
use crate::error::Result;
use crate::kernels::{
    AugmentParams, Backbone, EMBEDDING, Executor, Graph, Head, Layout, Mode, Program, Scope,
    Tensor, Weights,
};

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
    /// The logits of this many classes, and then the features.
    Evidence(usize),
}

/// The network as a graph with one parameter buffer, before any executor has it.
pub struct Forward {
    pub graph: Graph,
    pub layout: Layout,
    pub entrance: Entrance,
    /// Each with its floats for a sample, without the padding.
    pub outputs: Vec<(Tensor, usize)>,
}

impl Forward {
    pub fn new(backbone: Backbone, input: Input, wanted: Output) -> Self {
        Self::augmented_if(false, backbone, input, wanted)
    }

    pub fn augmented_if(augment: bool, backbone: Backbone, input: Input, wanted: Output) -> Self {
        let (heads, len) = match wanted {
            Output::Features => (vec![], backbone.features()),
            Output::Embedding => (vec![Head::Projector(backbone)], EMBEDDING),
            Output::Probabilities(classes) | Output::Evidence(classes) => {
                (vec![Head::Projector(backbone), Head::Classifier(classes)], classes)
            }
        };
        let mut parameters = backbone.parameters();
        parameters.extend(heads.iter().flat_map(|head| head.parameters()));
        let layout = Layout::new(parameters);

        let mut graph = Graph::default();
        let scope = Scope {
            layout: &layout,
            param_buffer: graph.param_buffer(layout.len),
            mode: Mode::Fixed,
        };
        let entrance = input.enter(&mut graph, augment);
        let features = entrance.features(&mut graph, backbone, scope).tensor;
        let last =
            heads.iter().fold(features, |x, head| head.apply(&mut graph, scope, x.into(), None));
        let mut outputs = match wanted {
            Output::Features => vec![(last, len)],
            Output::Embedding => vec![(graph.normalize(last), len)],
            Output::Probabilities(classes) => vec![(graph.softmax(last, classes), len)],
            Output::Evidence(_) => vec![(last, len), (features, backbone.features())],
        };
        outputs.iter_mut().for_each(|(tensor, _)| *tensor = graph.expose(*tensor));
        Self { graph, layout, entrance, outputs }
    }
}

pub struct Inference {
    pub graph: Graph,
    pub program: Box<dyn Program>,
    entrance: Entrance,
    outputs: Vec<(Tensor, usize)>,
    capacity: usize,
}

impl Inference {
    pub fn new(
        executor: &dyn Executor,
        backbone: Backbone,
        input: Input,
        wanted: Output,
        weights: &Weights,
        capacity: usize,
    ) -> Result<Self> {
        let Forward { graph, layout, entrance, outputs } = Forward::new(backbone, input, wanted);
        let weights = executor.upload(&layout.pack(weights)?)?;
        let mut program = executor.compile(&graph, &[&weights], capacity)?;
        if let Some(port) = entrance.draws {
            program.write(port, 0, bytemuck::cast_slice(&vec![AugmentParams::NONE; capacity]))?;
        }
        Ok(Self { graph, program, entrance, outputs, capacity })
    }

    /// A row for each of the samples at `indices`.
    pub fn run(&mut self, samples: &Samples, indices: &[usize]) -> Result<Vec<Vec<f32>>> {
        let mut rows = Vec::with_capacity(indices.len());
        let (mut batches, mut queued) = (indices.chunks(self.capacity), VecDeque::new());
        loop {
            for batch in batches.by_ref().take(BATCHES_AHEAD - queued.len()) {
                samples.load(&mut *self.program, self.entrance.samples, batch)?;
                self.program.run(batch.len())?;
                let read = |&(tensor, _): &_| self.program.read_later(tensor, batch.len());
                queued.push_back(self.outputs.iter().map(read).collect::<Result<Vec<_>, _>>()?);
            }
            let Some(parts) = queued.pop_front() else { return Ok(rows) };
            let first = rows.len();
            for (values, &(tensor, len)) in parts.into_iter().zip(&self.outputs) {
                let (values, words) = (values()?, self.graph.shape(tensor).words());
                rows.resize(first + values.len() / words, Vec::new());
                for (row, found) in rows[first..].iter_mut().zip(values.chunks(words)) {
                    row.extend_from_slice(&found[..len]);
                }
            }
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
