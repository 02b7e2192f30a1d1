//! A training step on the device: augmentation, forward, loss, backward, Adam and the target's
//! moving average, as one program.

use rayon::prelude::*;

use super::augmentation::Background;
use super::batches::Batch;
use super::input::InputPorts;
use super::recipe::{Ports, Recipe, Task, forward};
use super::samples::Samples;
use crate::error::Result;
use crate::kernels::{
    AdamStep, Array, Cpu, Executor, Graph, Layout, Mode, Op, Program, Scope, Shape, Weights,
};

/// What is taken off the logit of a class that a site lacks.
const MASK: f32 = 4.0;

/// What training changes.
pub struct State {
    pub weights: Array,
    pub moments: [Array; 2],
    pub target: Option<Array>,
    /// An estimate of the mean gradient of all sites, less this site's own.
    pub correction: Option<Array>,
}

impl State {
    /// At the start of training from `weights`.
    pub fn new(
        executor: &dyn Executor,
        weights: &[f32],
        with_target: bool,
        corrected: bool,
    ) -> Result<Self> {
        Ok(Self {
            weights: executor.upload(weights)?,
            moments: [executor.zeros(weights.len())?, executor.zeros(weights.len())?],
            target: with_target.then(|| executor.upload(weights)).transpose()?,
            correction: corrected.then(|| executor.zeros(weights.len())).transpose()?,
        })
    }

    pub fn arrays(&self) -> impl Iterator<Item = (&'static str, &Array)> {
        let always =
            [("weights", &self.weights), ("first", &self.moments[0]), ("second", &self.moments[1])];
        let optional = [("target", &self.target), ("correction", &self.correction)];
        always
            .into_iter()
            .chain(optional.into_iter().filter_map(|(name, it)| Some((name, it.as_ref()?))))
    }

    /// Copies every array that both have. Only pretraining has a target, and it has no correction.
    pub fn copy_to(&self, executor: &dyn Executor, other: &Self) -> Result<()> {
        Ok(self
            .arrays()
            .zip(other.arrays())
            .try_for_each(|((_, from), (_, to))| executor.copy(from, to, 0))?)
    }
}

pub struct Learner<'a> {
    pub executor: &'a dyn Executor,
    pub layout: Layout,
    pub state: State,

    pub graph: Graph,
    pub program: Box<dyn Program>,
    numbers: Array,
    /// The sum and the count of the losses that nobody has read yet.
    totals: Array,
    ports: Ports,
    /// What the graph is compiled with. The last holds the gradients.
    pub(super) param_buffers: Vec<Array>,
    capacity: usize,
}

impl<'a> Learner<'a> {
    /// For batches of up to `capacity` views, starting from `weights`.
    pub fn new(
        executor: &'a dyn Executor,
        recipe: Recipe,
        weights: &Weights,
        capacity: usize,
    ) -> Result<Self> {
        let layout = recipe.task.layout(recipe.backbone, recipe.frozen);
        let state = State::new(
            executor,
            &layout.pack(weights)?,
            matches!(recipe.task, Task::Pretrain { .. }),
            recipe.corrected,
        )?;
        let frozen_layout =
            Layout::new(if recipe.frozen { recipe.backbone.parameters() } else { Vec::new() });
        let frozen = executor.upload(&frozen_layout.pack(weights)?)?;
        let (numbers, totals) = (executor.zeros(AdamStep::WORDS)?, executor.zeros(4)?);
        let (gradients, half) = (executor.zeros(layout.len)?, executor.upload(&[0.5])?);

        let mut graph = Graph::default();
        let mut arrays = vec![&frozen, &numbers, &totals, &half];
        arrays.extend(state.arrays().map(|(_, array)| array));
        let param_buffers: Vec<_> =
            arrays.iter().map(|array| graph.param_buffer(array.len)).collect();
        let [frozen_buffer, step, total, alpha, weights, first, second, ..] = param_buffers[..]
        else {
            unreachable!()
        };
        let last = param_buffers.last().copied();
        let (target, correction) =
            (state.target.as_ref().and(last), state.correction.as_ref().and(last));
        let online = Scope { layout: &layout, param_buffer: weights, mode: Mode::Train };
        let fixed =
            Scope { layout: &frozen_layout, param_buffer: frozen_buffer, mode: Mode::Fixed };
        let trailing =
            target.map(|param_buffer| Scope { param_buffer, mode: Mode::Fixed, ..online });
        let (ports, losses) = forward(&mut graph, recipe, online, fixed, trailing);
        graph.ops.push(Op::Accumulate { input: losses, total: total.at(0) });
        graph.backward(weights);
        arrays.push(&gradients);
        // The mean of the two serves for their sum, since Adam takes no notice of the scale.
        if let (Some(global), Some(update)) = (graph.gradients, correction) {
            graph.ops.push(Op::Mix { global, update, alpha });
        }
        graph.ops.push(Op::Adam {
            weights,
            trained: layout.trained,
            moments: [first, second],
            target,
            step,
        });
        let program = executor.compile(&graph, &arrays, capacity)?;
        let param_buffers = arrays.into_iter().cloned().collect();
        Ok(Self {
            executor,
            layout,
            state,
            graph,
            program,
            numbers,
            totals,
            ports,
            param_buffers,
            capacity,
        })
    }

    /// From now on, batch norm uses its running statistics if `frozen`, and else each batch's.
    pub fn freeze_batch_norm(&mut self, frozen: bool) -> Result<()> {
        if self.graph.frozen_norms != frozen {
            let graph = Graph { frozen_norms: frozen, ..self.graph.clone() };
            // An empty program stands in, since two whole ones might not fit the device.
            self.program = Cpu.compile(&Graph::default(), &[], 1)?;
            let param_buffers: Vec<_> = self.param_buffers.iter().collect();
            self.program = self.executor.compile(&graph, &param_buffers, self.capacity)?;
            self.graph = graph;
        }
        Ok(())
    }

    /// Lowers the logits of the classes whose size is 0, if the recipe has masking. The loss then
    /// hardly pushes them down, so the site does not unlearn what the others have taught.
    pub fn mask_absent_classes(&mut self, sizes: &[usize]) -> Result<()> {
        let Some(port) = self.ports.mask else { return Ok(()) };
        let offset = |class| if sizes.get(class) == Some(&0) { -MASK } else { 0.0 };
        let row: Vec<_> = (0..self.graph.shape(port).words()).map(offset).collect();
        Ok(self.program.write(port, 0, &row.repeat(self.capacity))?)
    }

    /// Queues one step; it does not wait for the device.
    pub fn step(&mut self, samples: &Samples, batch: &Batch, numbers: AdamStep) -> Result<()> {
        let indices: Vec<_> = batch.examples.iter().map(|example| example.sample).collect();
        let (program, Ports { input, backgrounds, seeds, targets, .. }) =
            (&mut *self.program, &self.ports);
        samples.load(program, input.samples, 0, &indices)?;
        if let Some(port) = input.params {
            program.write(port, 0, bytemuck::cast_slice(&batch.params))?;
        }
        if let Some(InputPorts { samples: port, params: Some(params_port), .. }) = *backgrounds {
            let Shape { height, width, .. } = self.graph.shape(port);
            // Made on all cores and sent in one upload, since a GPU would wait for them.
            let mut made_up = vec![0.0; batch.backgrounds.len() * height * width];
            made_up.par_chunks_mut(height * width).zip(&batch.backgrounds).for_each(
                |(cells, (background, _))| {
                    if let Background::MadeUp(noise) = background {
                        cells.copy_from_slice(&noise.pattern(height, width));
                    }
                },
            );
            program.write(port, 0, &made_up)?;
            for (slot, (background, _)) in batch.backgrounds.iter().enumerate() {
                if let Background::Recording(index) = background {
                    samples.load(program, port, slot, &[*index])?;
                }
            }
            let params: Vec<_> = batch.backgrounds.iter().map(|&(_, params)| params).collect();
            program.write(params_port, 0, bytemuck::cast_slice(&params))?;
        }
        if let Some(port) = *seeds {
            // Rotated, so that dropout and the input's noise do not share a stream.
            let seeds: Vec<u32> = batch.params.iter().map(|one| one.seed.rotate_left(16)).collect();
            program.write(port, 0, bytemuck::cast_slice(&seeds))?;
        }
        if let Some(port) = *targets {
            let len = self.graph.shape(port).words();
            let mut targets = vec![0.0; len * indices.len()];
            for (row, example) in targets.chunks_mut(len).zip(&batch.examples) {
                row[example.class.expect("a classifier trains on labelled recordings")] = 1.0;
            }
            program.write(port, 0, &targets)?;
        }
        self.executor.write(&self.numbers, 0, bytemuck::cast_slice(&[numbers]))?;
        Ok(self.program.run(indices.len())?)
    }

    /// Waits for the device. Returns the mean loss since the last call.
    pub fn take_loss(&mut self) -> Result<f32> {
        let totals = self.executor.read(&self.totals)?;
        self.executor.write(&self.totals, 0, &[0.0; 4])?;
        Ok(totals[0] / totals[1])
    }
}
