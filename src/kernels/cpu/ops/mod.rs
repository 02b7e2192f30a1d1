//! The ops. Each takes a block of rows at a time through its loads, its arithmetic and its store,
//! so the options cost no trip to memory.

mod augment;
mod bands;
mod chain;
mod depthwise_gradients;
mod load;

mod map;
mod norms;
mod pointwise;
mod pool;
mod random;
mod rowwise;
mod store;
mod update;
mod window;

pub use chain::linked;

use rayon::prelude::*;

use super::workspace::Workspace;
use crate::kernels::graph::{Graph, Op, Param, Shape, Tensor};

/// Floats that one block works on: a part of the second-level cache.
const BLOCK_FLOATS: usize = 24 << 10;

/// What an op runs with.
pub struct Step<'a> {
    pub graph: &'a Graph,
    pub param_buffers: &'a [&'a [f32]],
    pub workspace: &'a mut Workspace,
    pub samples: usize,
    /// Whether blocks go to other threads.
    pub parallel: bool,
}

/// Values for a parameter buffer, which is read-only while an op runs.
type Written = Vec<(Param, Vec<f32>)>;

pub fn run_on_batch(
    op: &Op,
    graph: &Graph,
    param_buffers: &mut [&mut [f32]],
    workspace: &mut Workspace,
    samples: usize,
) {
    match *op {
        Op::Adam { weights, trained, moments, target, step } => {
            let gradients = graph.gradients.expect("Adam follows a backward pass");
            update::adam(
                param_buffers,
                [weights, gradients, moments[0], moments[1], step],
                target,
                trained,
            );
        }
        Op::Mix { global, update, alpha } => update::mix(param_buffers, [global, update, alpha]),
        Op::Accumulate { input, total } => {
            let (words, total) = (
                graph.shape(input).words(),
                &mut param_buffers[total.param_buffer.0][total.offset..],
            );
            workspace.get(input)[..samples * words].chunks(words).for_each(|row| add(total, row));
        }
        Op::PointwiseWeightGradient { input, gradient, output, bias } => {
            let step = Step { graph, param_buffers: &[], workspace, samples, parallel: true };
            step.pointwise_weight_gradient(
                input,
                gradient,
                &mut param_buffers[output.param_buffer.0][output.offset..],
                bias,
            );
        }
        _ => {
            let readable: Vec<_> =
                param_buffers.iter().map(|param_buffer| &**param_buffer).collect();
            let written =
                Step { graph, param_buffers: &readable, workspace, samples, parallel: true }
                    .run(op);
            for (at, values) in written {
                param_buffers[at.param_buffer.0][at.offset..][..values.len()]
                    .copy_from_slice(&values);
            }
        }
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

impl Step<'_> {
    pub fn run(mut self, op: &Op) -> Written {
        match *op {
            Op::Pointwise { input, weights, store } => {
                return self.pointwise(input, weights, store);
            }
            Op::PointwiseInputGradient { gradient, weights, store } => {
                return self.pointwise_input_gradient(gradient, weights, store);
            }
            Op::Depthwise { .. } => return self.chain(std::slice::from_ref(op)),
            Op::DepthwiseGradients { input, gradient, weights, window, output, store } => {
                return self.depthwise_gradients(input, gradient, weights, window, output, store);
            }
            Op::Map { input, spread, dropout, store } => {
                return self.map(input, spread, dropout, store);
            }
            Op::Pool { input, output } => self.pool(input, None, output),
            Op::GateGradient { input, gradient, output } => {
                self.pool(input, Some(gradient), output)
            }
            Op::Rowwise { kernel, input, other, len, output, losses } => {
                self.rowwise(kernel, (input, other), len, output, losses)
            }
            Op::AugmentSequence { levels, draws, output } => {
                self.augment_sequence(levels, draws, output)
            }
            Op::AugmentPattern { pattern, draws, background, output } => {
                self.augment_pattern(pattern, draws, background, output)
            }
            Op::Adam { .. }
            | Op::Mix { .. }
            | Op::Accumulate { .. }
            | Op::PointwiseWeightGradient { .. } => {
                unreachable!("run_on_batch runs the ops that write parameter buffers in place")
            }
        }
        Written::new()
    }

    fn shape(&self, tensor: Tensor) -> Shape {
        self.graph.shape(tensor)
    }

    fn values(&self, tensor: Tensor) -> &[f32] {
        &self.workspace.get(tensor)[..self.samples * self.shape(tensor).words()]
    }

    fn sample(&self, tensor: Tensor, sample: usize) -> &[f32] {
        let words = self.shape(tensor).words();
        &self.workspace.get(tensor)[sample * words..][..words]
    }

    fn weights(&self, at: Param, len: usize) -> &[f32] {
        &self.param_buffers[at.param_buffer.0][at.offset..][..len]
    }

    /// The results keep the order of the blocks.
    fn each<B: Send, T: Send>(
        &self,
        blocks: Vec<B>,
        work: impl Fn(B) -> T + Sync + Send,
    ) -> Vec<T> {
        if self.parallel {
            blocks.into_par_iter().map(work).collect()
        } else {
            blocks.into_iter().map(work).collect()
        }
    }

    /// Lets `work` write `output` while it reads the rest.
    fn writing<T>(&mut self, output: Tensor, work: impl FnOnce(&Self, &mut [f32]) -> T) -> T {
        let mut values = std::mem::take(self.workspace.get_mut(output));
        let result = work(self, &mut values[..self.samples * self.shape(output).words()]);
        *self.workspace.get_mut(output) = values;
        result
    }

    /// Lets `work` write each sample of `output`.
    fn per_sample(&mut self, output: Tensor, work: impl Fn(&Self, usize, &mut [f32]) + Sync) {
        self.writing(output, |step, values| {
            let samples = values.chunks_mut(step.shape(output).words()).enumerate().collect();
            step.each(samples, |(sample, values)| work(step, sample, values));
        });
    }
}
