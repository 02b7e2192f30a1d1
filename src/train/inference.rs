//! The forward pass alone, with batch norm folded into the convolutions.

use std::collections::VecDeque;

use super::input::InputPorts;
use super::samples::Samples;
use crate::data::Input;
use crate::error::Result;
use crate::kernels::{
    Array, AugmentParams, Backbone, EMBEDDING, Executor, Graph, Head, Layout, Mode, Program, Scope,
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
    input: InputPorts,
    /// Each with its floats for a sample, without the padding.
    pub outputs: Vec<(Tensor, usize)>,
}

impl Forward {
    /// With `augment`, each sample has its [`AugmentParams`].
    pub fn new(backbone: Backbone, input: Input, augment: bool, wanted: Output) -> Self {
        let (heads, len) = match wanted {
            Output::Features => (vec![], backbone.features()),
            Output::Embedding => (vec![Head::Projector(backbone)], EMBEDDING),
            Output::Probabilities(classes) | Output::Evidence(classes) => {
                (vec![Head::Projector(backbone), Head::Classifier(classes)], classes)
            }
        };
        let mut parameters =
            if let Input::Features(_) = input { Vec::new() } else { backbone.parameters() };
        parameters.extend(heads.iter().flat_map(|head| head.parameters()));
        let layout = Layout::new(parameters);

        let mut graph = Graph::default();
        let scope = Scope {
            layout: &layout,
            param_buffer: graph.param_buffer(layout.len),
            mode: Mode::Fixed,
        };
        let input = InputPorts::new(&mut graph, input, augment, None);
        let features = input.features(&mut graph, backbone, scope).tensor;
        let last =
            heads.iter().fold(features, |x, head| head.apply(&mut graph, scope, x.into(), None));
        let mut outputs = match wanted {
            Output::Features => vec![(last, len)],
            Output::Embedding => vec![(graph.normalize(last), len)],
            Output::Probabilities(classes) => vec![(graph.softmax(last, classes), len)],
            Output::Evidence(_) => vec![(last, len), (features, backbone.features())],
        };
        outputs.iter_mut().for_each(|(tensor, _)| *tensor = graph.expose(*tensor));
        Self { graph, layout, input, outputs }
    }
}

pub struct Inference {
    pub forward: Forward,
    pub program: Box<dyn Program>,
    /// May be overwritten between runs.
    pub weights: Array,
    capacity: usize,
}

impl Inference {
    /// Without augmentation, and in batches of the input's usual size.
    pub fn new(
        executor: &dyn Executor,
        backbone: Backbone,
        input: Input,
        wanted: Output,
        weights: &Weights,
    ) -> Result<Self> {
        let forward = Forward::new(backbone, input, false, wanted);
        Self::compile(executor, forward, weights, input.inference_batch())
    }

    pub fn compile(
        executor: &dyn Executor,
        forward: Forward,
        weights: &Weights,
        capacity: usize,
    ) -> Result<Self> {
        let weights = executor.upload(&forward.layout.pack(weights)?)?;
        let program = executor.compile(&forward.graph, &[&weights], capacity)?;
        Ok(Self { forward, program, weights, capacity })
    }

    /// A row for each of the samples at `indices`.
    pub fn run(&mut self, samples: &Samples, indices: &[usize]) -> Result<Vec<Vec<f32>>> {
        self.run_augmented(samples, indices, || AugmentParams::NONE)
    }

    /// As [`Self::run`], with the `next` parameters for each sample.
    pub fn run_augmented(
        &mut self,
        samples: &Samples,
        indices: &[usize],
        mut next: impl FnMut() -> AugmentParams,
    ) -> Result<Vec<Vec<f32>>> {
        let Forward { graph, input, outputs, .. } = &self.forward;
        let mut rows = Vec::with_capacity(indices.len());
        let (mut batches, mut queued) = (indices.chunks(self.capacity), VecDeque::new());
        loop {
            for batch in batches.by_ref().take(BATCHES_AHEAD - queued.len()) {
                samples.load(&mut *self.program, input.samples, 0, batch)?;
                if let Some(port) = input.params {
                    let params: Vec<_> = batch.iter().map(|_| next()).collect();
                    self.program.write(port, 0, bytemuck::cast_slice(&params))?;
                }
                self.program.run(batch.len())?;
                let read = |&(tensor, _): &_| self.program.read_later(tensor, batch.len());
                queued.push_back(outputs.iter().map(read).collect::<Result<Vec<_>, _>>()?);
            }
            let Some(parts) = queued.pop_front() else { return Ok(rows) };
            let first = rows.len();
            for (values, &(tensor, len)) in parts.into_iter().zip(outputs) {
                let (values, words) = (values()?, graph.shape(tensor).words());
                rows.resize(first + values.len() / words, Vec::new());
                for (row, found) in rows[first..].iter_mut().zip(values.chunks(words)) {
                    row.extend_from_slice(&found[..len]);
                }
            }
        }
    }
}
