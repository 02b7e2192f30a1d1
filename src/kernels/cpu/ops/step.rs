//! What every op runs with.

use super::prepared::Prepared;
use crate::kernels::cpu::team::Team;
use crate::kernels::cpu::workspace::Workspace;
use crate::kernels::graph::{Graph, Op, Param, Shape, Tensor};

/// Floats that one block works on: a part of the second-level cache.
pub const BLOCK_FLOATS: usize = 24 << 10;

/// Multiply-adds of a few µs. Less work ends before a second core has fetched its data.
const SHARED_WORK: usize = 1 << 17;

/// Whether `ops`, run as one, repay spreading their blocks over threads.
pub fn worth_sharing(graph: &Graph, ops: &[Op], samples: usize) -> bool {
    let work = |op: &Op| {
        let [from, to] = match *op {
            Op::Pointwise { input, store, .. } => [input.tensor, store.output],
            Op::PointwiseInputGradient { gradient, store, .. } => [gradient.tensor, store.output],
            Op::PointwiseWeightGradient { input, gradient, .. } => [input.tensor, gradient.tensor],
            // A float that is moved or filtered costs as much as several multiply-adds.
            _ => {
                return 24
                    * samples
                    * op.tensors().iter().map(|&it| graph.shape(it).words()).sum::<usize>();
            }
        }
        .map(|tensor| graph.shape(tensor));
        // Reading the weights costs as much as some rows.
        (samples * from.pixels() + 8) * from.channels * to.channels
    };
    ops.iter().map(work).sum::<usize>() >= SHARED_WORK
}

/// What an op runs with.
pub struct Step<'a> {
    pub graph: &'a Graph,
    pub param_buffers: &'a [&'a [f32]],
    pub prepared: &'a Prepared,
    pub workspace: &'a mut Workspace,
    pub samples: usize,
    /// Absent if blocks stay on this thread.
    pub team: Option<&'a Team>,
}

/// Values for a parameter buffer, which is read-only while an op runs.
pub type Written = Vec<(Param, Vec<f32>)>;

pub fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

impl Step<'_> {
    pub fn shape(&self, tensor: Tensor) -> Shape {
        self.graph.shape(tensor)
    }

    pub fn values(&self, tensor: Tensor) -> &[f32] {
        &self.workspace.get(tensor)[..self.samples * self.shape(tensor).words()]
    }

    pub fn sample(&self, tensor: Tensor, sample: usize) -> &[f32] {
        let words = self.shape(tensor).words();
        &self.workspace.get(tensor)[sample * words..][..words]
    }

    pub fn weights(&self, at: Param, len: usize) -> &[f32] {
        &self.param_buffers[at.param_buffer.0][at.offset..][..len]
    }

    /// The results keep the order of the blocks.
    pub fn each<B: Send, T: Send>(&self, blocks: Vec<B>, work: impl Fn(B) -> T + Sync) -> Vec<T> {
        match self.team {
            Some(team) => team.each(blocks, work),
            None => blocks.into_iter().map(work).collect(),
        }
    }

    pub fn threads(&self) -> usize {
        self.team.map_or(1, Team::threads)
    }

    /// Lets `work` write `output` while it reads the rest.
    pub fn writing<T>(&mut self, output: Tensor, work: impl FnOnce(&Self, &mut [f32]) -> T) -> T {
        let mut values = std::mem::take(self.workspace.get_mut(output));
        let result = work(self, &mut values[..self.samples * self.shape(output).words()]);
        *self.workspace.get_mut(output) = values;
        result
    }

    /// Lets `work` write each sample of `output`.
    pub fn per_sample(&mut self, output: Tensor, work: impl Fn(&Self, usize, &mut [f32]) + Sync) {
        self.writing(output, |step, values| {
            let samples = values.chunks_mut(step.shape(output).words()).enumerate().collect();
            step.each(samples, |(sample, values)| work(step, sample, values));
        });
    }
}
