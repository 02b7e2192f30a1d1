//! Runs a graph's ops in order.
//!
//! The leading ops, up to the first that needs the whole batch, run some samples at a time from
//! start to end, so their activations stay in cache. That is all of inference, and all
//! of a frozen backbone. Each later op runs on the whole batch.

use std::sync::Mutex;

use rayon::prelude::*;

use super::floats::lock;
use super::ops::{self, Prepared, Step};
use super::team::Team;
use super::workspace::Workspace;
use crate::kernels::graph::{
    Array, DeviceError, Graph, MemoryPlan, Op, PendingRead, Program, Tensor, afford_on_host,
};

/// Floats in the widest tensor of a chunk, unless one sample has more. A smaller chunk would stay
/// in a nearer cache, but would read the late layers' weights more often.
const CHUNK_FLOATS: usize = 2560 << 10;
const MOST_IN_A_CHUNK: usize = 32;

pub struct CpuProgram {
    graph: Graph,
    param_buffers: Vec<Array>,
    /// The leading ops and the later ones, as they run together.
    chains: Vec<Vec<Op>>,
    later: Vec<Vec<Op>>,
    chunk: usize,
    /// What the leading ops take from the whole batch, and what they give to it.
    imports: Vec<Tensor>,
    exports: Vec<Tensor>,
    chunk_plan: MemoryPlan<Tensor>,
    idle: Mutex<Vec<Workspace>>,
    whole: Workspace,
    /// For a graph that only infers, with the versions of the parameter buffers that it is from.
    prepared: Prepared,
    versions: Vec<u64>,
    bytes: usize,
}

impl CpuProgram {
    pub fn new(
        graph: &Graph,
        param_buffers: &[&Array],
        capacity: usize,
    ) -> Result<Self, DeviceError> {
        let leading = graph.ops.iter().take_while(|op| op.is_per_sample()).count();
        let (first, later) = graph.ops.split_at(leading);
        let used_later: Vec<_> =
            later.iter().flat_map(Op::tensors).chain(graph.ports.iter().copied()).collect();
        let written: Vec<_> = first.iter().flat_map(Op::output).collect();
        let mut shared: Vec<_> =
            first.iter().flat_map(Op::tensors).filter(|t| used_later.contains(t)).collect();
        shared.sort_by_key(|tensor| tensor.0);
        shared.dedup();
        let (exports, imports) = shared.iter().partition(|tensor| written.contains(tensor));

        let widest =
            first.iter().flat_map(Op::tensors).map(|tensor| graph.shape(tensor).words()).max();
        let threads = rayon::current_num_threads();
        let chunk = (CHUNK_FLOATS / widest.unwrap_or(1))
            .clamp(1, MOST_IN_A_CHUNK.min(capacity.div_ceil(threads)));
        let chains = || first.chunk_by(|a, b| ops::linked(graph, a, b));
        let chunk_plan = Workspace::plan(graph, chains(), &shared, chunk);
        let later = || later.chunk_by(|a, b| ops::joined(graph, a, b, capacity));
        let whole_plan =
            Workspace::plan(graph, later(), &[&shared[..], &graph.ports].concat(), capacity);
        let bytes = 4 * (whole_plan.total() + chunk_plan.total() * threads.min(capacity));
        afford_on_host(bytes, None)?;
        Ok(Self {
            graph: graph.clone(),
            param_buffers: param_buffers.iter().map(|&array| array.clone()).collect(),
            idle: Mutex::default(),
            whole: Workspace::new(whole_plan),
            prepared: Prepared::default(),
            versions: Vec::new(),
            later: later().map(<[Op]>::to_vec).collect(),
            chains: chains().map(<[Op]>::to_vec).collect(),
            chunk,
            imports,
            exports,
            chunk_plan,
            bytes,
        })
    }

    fn words(&self, tensor: Tensor) -> usize {
        self.graph.shape(tensor).words()
    }

    fn prepare(&mut self, param_buffers: &[&[f32]], versions: Vec<u64>) {
        if !self.later.is_empty() || versions == self.versions {
            return;
        }
        let (graph, prepared, workspace) = (&self.graph, &self.prepared, &mut self.whole);
        let step = Step { graph, param_buffers, prepared, workspace, samples: 0, team: None };
        (self.prepared, self.versions) = (Prepared::new(&step), versions);
    }

    fn run_leading(&mut self, param_buffers: &[&[f32]], samples: usize) {
        let mut outputs: Vec<_> =
            self.exports.iter().map(|&t| std::mem::take(self.whole.get_mut(t))).collect();
        let threads = rayon::current_num_threads();
        let chunk = samples.div_ceil(threads).clamp(1, self.chunk);
        let mut chunks: Vec<Vec<&mut [f32]>> =
            (0..samples.div_ceil(chunk)).map(|_| Vec::new()).collect();
        for (output, &tensor) in outputs.iter_mut().zip(&self.exports) {
            let parts =
                output[..samples * self.words(tensor)].chunks_mut(chunk * self.words(tensor));
            chunks.iter_mut().zip(parts).for_each(|(chunk, part)| chunk.push(part));
        }
        // With a chunk for every thread, an op that spread its blocks would only lose the cache.
        let members = threads / chunks.len().max(1);
        chunks.into_par_iter().with_max_len(1).enumerate().for_each(|(index, parts)| {
            let (first, idle) = (index * chunk, || self.idle.lock().expect("no holder panics"));
            let samples = chunk.min(samples - first);
            let idle_one = idle().pop();
            let mut own = idle_one.unwrap_or_else(|| Workspace::new(self.chunk_plan.clone()));
            for &tensor in &self.imports {
                let values = &self.whole.get(tensor)[first * self.words(tensor)..]
                    [..samples * self.words(tensor)];
                own.get_mut(tensor)[..values.len()].copy_from_slice(values);
            }
            Team::with(members, |team| {
                for chain in &self.chains {
                    let step = Step {
                        graph: &self.graph,
                        param_buffers,
                        prepared: &self.prepared,
                        workspace: &mut own,
                        samples,
                        team: (members > 1 && ops::worth_sharing(&self.graph, chain, samples))
                            .then_some(team),
                    };
                    step.run(chain);
                }
            });
            for (part, &tensor) in parts.into_iter().zip(&self.exports) {
                part.copy_from_slice(&own.get(tensor)[..part.len()]);
            }
            idle().push(own);
        });
        self.exports
            .iter()
            .zip(outputs)
            .for_each(|(&tensor, output)| *self.whole.get_mut(tensor) = output);
    }
}

impl Program for CpuProgram {
    fn write(&mut self, port: Tensor, first: usize, values: &[f32]) -> Result<(), DeviceError> {
        let start = first * self.words(port);
        self.whole.get_mut(port)[start..][..values.len()].copy_from_slice(values);
        Ok(())
    }

    fn gather(
        &mut self,
        port: Tensor,
        sample: usize,
        from: &Array,
        offset: usize,
    ) -> Result<(), DeviceError> {
        let words = self.words(port);
        self.whole.get_mut(port)[sample * words..][..words]
            .copy_from_slice(&lock(from)[offset..][..words]);
        Ok(())
    }

    fn run(&mut self, samples: usize) -> Result<(), DeviceError> {
        let arrays = self.param_buffers.clone();
        let mut guards: Vec<_> = arrays.iter().map(lock).collect();
        let versions = guards.iter().map(|guard| guard.version).collect();
        let mut floats: Vec<_> = guards.iter_mut().map(|guard| &mut **guard).collect();
        if !self.chains.is_empty() {
            let param_buffers: Vec<_> = floats.iter().map(|floats| &floats[..]).collect();
            self.prepare(&param_buffers, versions);
            self.run_leading(&param_buffers, samples);
        }
        let members = if self.later.is_empty() { 1 } else { rayon::current_num_threads() };
        Team::with(members, |team| {
            for ops in &self.later {
                let mut param_buffers: Vec<_> = floats.iter_mut().map(|it| &mut it[..]).collect();
                ops::run_on_batch(
                    ops,
                    &self.graph,
                    &mut param_buffers,
                    &mut self.whole,
                    samples,
                    team,
                );
            }
        });
        Ok(())
    }

    fn read_later(&mut self, port: Tensor, samples: usize) -> Result<PendingRead, DeviceError> {
        let values = self.whole.get(port)[..samples * self.words(port)].to_vec();
        Ok(Box::new(|| Ok(values)))
    }

    fn dispatches(&self) -> usize {
        self.graph.ops.len()
    }

    fn bytes(&self) -> u64 {
        (self.bytes + 4 * self.graph.param_buffers.iter().sum::<usize>()) as u64
    }
}
