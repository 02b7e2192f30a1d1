//! The forward pass alone, with batch norm folded into the convolutions.

use std::collections::VecDeque;

use super::input::InputPorts;
use super::samples::Samples;
use crate::data::Input;
use crate::error::Result;
use crate::kernels::{
    Array, AugmentParams, Backbone, EMBEDDING, Executor, Graph, Head, Layout, Mode, PendingRead,
    Program, Scope, Tensor, Weights,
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
        let mut rows = Vec::with_capacity(indices.len());
        let (mut batches, mut queued) = (indices.chunks(self.capacity), VecDeque::new());
        loop {
            for batch in batches.by_ref().take(BATCHES_AHEAD - queued.len()) {
                queued.push_back(self.queue(samples, batch, &mut next)?);
            }
            let Some(batch) = queued.pop_front() else { return Ok(rows) };
            rows.extend(batch.wait()?);
        }
    }

    /// As [`Self::run`], but it only queues the work. The device holds all rows until they are read.
    pub fn run_later(&mut self, samples: &Samples, indices: &[usize]) -> Result<Vec<PendingRows>> {
        let batches = indices.chunks(self.capacity);
        batches.map(|batch| self.queue(samples, batch, || AugmentParams::NONE)).collect()
    }

    fn queue(
        &mut self,
        samples: &Samples,
        batch: &[usize],
        mut next: impl FnMut() -> AugmentParams,
    ) -> Result<PendingRows> {
        let Forward { graph, input, outputs, .. } = &self.forward;
        samples.load(&mut *self.program, input.samples, 0, batch)?;
        if let Some(port) = input.params {
            let params: Vec<_> = batch.iter().map(|_| next()).collect();
            self.program.write(port, 0, bytemuck::cast_slice(&params))?;
        }
        self.program.run(batch.len())?;
        let part = |&(tensor, len): &_| {
            Ok((self.program.read_later(tensor, batch.len())?, graph.shape(tensor).words(), len))
        };
        let parts = outputs.iter().map(part).collect::<Result<_>>()?;
        Ok(PendingRows { samples: batch.len(), parts })
    }
}

/// The rows of a batch that is queued.
pub struct PendingRows {
    samples: usize,
    /// Each output, with its floats for a sample: with the padding, and without.
    parts: Vec<(PendingRead, usize, usize)>,
}

impl PendingRows {
    pub fn wait(self) -> Result<Vec<Vec<f32>>> {
        let mut rows = vec![Vec::new(); self.samples];
        for (values, words, len) in self.parts {
            for (row, found) in rows.iter_mut().zip(values()?.chunks(words)) {
                row.extend_from_slice(&found[..len]);
            }
        }
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{Gpu, GpuOptions, Random, find_adapter};

    #[test]
    fn rows_queued_before_another_read_cost_no_wait_of_their_own() {
        let gpu = Gpu::open(find_adapter(None).unwrap(), GpuOptions::default()).unwrap();
        let (backbone, mut random) = (Backbone::Small, Random::new(0));
        let input = Input::Features(backbone.features());
        let forward = Forward::new(backbone, input, false, Output::Probabilities(3));
        let weights = forward.layout.initial(&random);
        let mut heads = Inference::compile(&gpu, forward, &weights, 2).unwrap();
        let rows = (0..3).map(|_| (0..backbone.features()).map(|_| random.unit()).collect());
        let samples = Samples::upload(&gpu, rows.collect()).unwrap();
        let expected = heads.run(&samples, &[2, 0, 1]).unwrap();

        let before = gpu.counts().unwrap().reads;
        let pending = heads.run_later(&samples, &[2, 0, 1]).unwrap();
        heads.run(&samples, &[0]).unwrap();
        assert!(pending.into_iter().flat_map(|batch| batch.wait().unwrap()).eq(expected));
        assert_eq!(gpu.counts().unwrap().reads - before, 1);
    }
}
