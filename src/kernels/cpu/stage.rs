//! Takes a chunk of samples at a time through a stretch of ops, so their activations stay in cache.

use std::ops::Range;
use std::sync::Mutex;

use itertools::Itertools;
use rayon::prelude::*;

use super::ops::{self, Step};
use super::team::Team;
use super::workspace::Workspace;
use crate::kernels::graph::{Graph, MemoryPlan, Op, Tensor};

/// Floats in the widest tensor of a chunk, unless one sample has more. Early layers have few
/// weights, and their chunks fit the second-level cache. Late layers' weights come from further
/// away, once for each chunk.
const CHUNK_FLOATS: [usize; 2] = [64 << 10, 2560 << 10];
const MOST_IN_A_CHUNK: usize = 32;
/// The late layers start with the first that has so many weights, twice as many as a sample has
/// inputs, and needs nothing else from the earlier ones.
const LATE_WEIGHTS: usize = 12 << 10;

pub struct Stage {
    /// The ops, as they run together.
    chains: Vec<Vec<Op>>,
    chunk: usize,
    /// What it takes from the whole batch, and what it gives to it.
    imports: Vec<Tensor>,
    exports: Vec<Tensor>,
    plan: MemoryPlan<Tensor>,
    idle: Mutex<Vec<Workspace>>,
}

impl Stage {
    /// The stages of the graph's first ops, which must all be per sample.
    pub fn of_leading(graph: &Graph, leading: usize, capacity: usize) -> Vec<Self> {
        let most = MOST_IN_A_CHUNK.min(capacity.div_ceil(rayon::current_num_threads()));
        let ops = &graph.ops[..leading];
        let is_late = |&at: &usize| {
            let Op::Pointwise { input, store, .. } = ops[at] else { return false };
            let (from, to) = (graph.shape(input.tensor), graph.shape(store.output));
            let is_read_on = |it: &Tensor| ops[at..].iter().any(|op| op.tensors().contains(it));
            from.channels * to.channels >= LATE_WEIGHTS.max(2 * from.words())
                && ops[..at].iter().flat_map(Op::output).filter(is_read_on).count() == 1
        };
        let late = (0..leading).find(is_late).unwrap_or(leading);
        let stage = |ops, floats| Self::new(graph, ops, floats, most);
        let [early, late] =
            [stage(0..late, CHUNK_FLOATS[0]), stage(late..leading, CHUNK_FLOATS[1])];
        let stages = match early.chunk < late.chunk {
            true => vec![early, late],
            false => vec![stage(0..leading, CHUNK_FLOATS[1])],
        };
        stages.into_iter().filter(|stage| !stage.chains.is_empty()).collect()
    }

    fn new(graph: &Graph, own: Range<usize>, floats: usize, most: usize) -> Self {
        let others = graph.ops[..own.start].iter().chain(&graph.ops[own.end..]);
        let outside = others.flat_map(Op::tensors).chain(graph.ports.iter().copied()).collect_vec();
        let ops = &graph.ops[own];
        let written = ops.iter().flat_map(Op::output).collect_vec();
        let tensors = ops.iter().flat_map(Op::tensors).unique();
        let shared = tensors.filter(|tensor| outside.contains(tensor)).collect_vec();
        let (exports, imports) = shared.iter().partition(|tensor| written.contains(tensor));

        let chains = || ops.chunk_by(|a, b| ops::linked(graph, a, b));
        let widest = Workspace::plan(graph, chains(), &shared, 1).sizes.into_iter().max();
        let chunk = (floats / widest.unwrap_or(1)).clamp(1, most);
        Self {
            chains: chains().map(<[Op]>::to_vec).collect(),
            chunk,
            imports,
            exports,
            plan: Workspace::plan(graph, chains(), &shared, chunk),
            idle: Mutex::default(),
        }
    }

    /// The tensors that the whole batch must hold.
    pub fn shared(&self) -> impl Iterator<Item = Tensor> {
        self.imports.iter().chain(&self.exports).copied()
    }

    /// Of one thread's workspace.
    pub fn floats(&self) -> usize {
        self.plan.total()
    }

    /// `batch` has the whole batch's workspace.
    pub fn run(&self, batch: &mut Step) {
        let &mut Step { graph, param_buffers, prepared, samples, .. } = batch;
        let (whole, words) = (&mut *batch.workspace, |tensor| graph.shape(tensor).words());
        let mut outputs =
            self.exports.iter().map(|&it| std::mem::take(whole.get_mut(it))).collect_vec();
        let threads = rayon::current_num_threads();
        // Every thread gets equally many samples.
        let count = samples.div_ceil(self.chunk).next_multiple_of(threads).min(samples);
        let edges = (0..=count).map(|chunk| chunk * samples / count.max(1));
        let mut chunks = edges
            .tuple_windows()
            .map(|(first, end)| (first, end - first, Vec::new()))
            .collect_vec();
        for (output, &tensor) in outputs.iter_mut().zip(&self.exports) {
            let mut rest = &mut output[..];
            for (_, samples, parts) in &mut chunks {
                parts.push(rest.split_off_mut(..*samples * words(tensor)).expect("the chunks fit"));
            }
        }
        // With a chunk for every thread, an op that spread its blocks would only lose the cache.
        let members = threads / count.max(1);
        chunks.into_par_iter().with_max_len(1).for_each(|(first, samples, parts)| {
            let idle = || self.idle.lock().expect("no holder panics");
            let idle_one = idle().pop();
            let mut own = idle_one.unwrap_or_else(|| Workspace::new(self.plan.clone()));
            for &tensor in &self.imports {
                let values = &whole.get(tensor)[first * words(tensor)..][..samples * words(tensor)];
                own.get_mut(tensor)[..values.len()].copy_from_slice(values);
            }
            Team::with(members, |team| {
                for chain in &self.chains {
                    let shares = members > 1 && ops::worth_sharing(graph, chain, samples);
                    let (workspace, team) = (&mut own, shares.then_some(team));
                    let step = Step { graph, param_buffers, prepared, workspace, samples, team };
                    step.run(chain);
                }
            });
            for (part, &tensor) in parts.into_iter().zip(&self.exports) {
                part.copy_from_slice(&own.get(tensor)[..part.len()]);
            }
            idle().push(own);
        });
        for (&tensor, output) in self.exports.iter().zip(outputs) {
            *whole.get_mut(tensor) = output;
        }
    }
}
