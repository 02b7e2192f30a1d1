//! Fits a graph to a device's limits: splits the batch into chunks, orders their dispatches and
//! shares buffers between tensors that are never alive together.

use std::collections::HashMap;

use super::candidates::Candidates;
use super::lowering::{Chunk, Lowering};
use super::variant::{Choices, Variant};
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::target::Target;
use crate::kernels::graph::{DeviceError, Graph, MemoryPlan, Op, Tensor};

/// Loop iterations that one thread may run. Mesa 22.3 silently stops at 65,535.
pub const LOOP_BUDGET: usize = 60_000;

/// Multiply-adds after which a submission ends: a fraction of a second on a weak GPU, where
/// Windows resets the device after two.
pub const SUBMISSION_WORK: usize = 1 << 34;

/// Bytes of one entry in the table of norms; see `shaders/common/norm.wgsl`.
const NORM_BYTES: usize = 96;

/// A graph's dispatches and memory on one device.
#[derive(Clone)]
pub struct Plan {
    pub graph: Graph,
    pub target: Target,
    /// Each step's first op and variant, in order.
    pub steps: Vec<(usize, Variant)>,
    pub capacity: usize,
    /// Samples in a full chunk.
    pub chunk: usize,
    /// The bytes of each buffer.
    pub buffers: Vec<usize>,
    /// Which buffer holds each resource but the parameter buffers.
    pub(in crate::kernels) assigned: HashMap<Resource, usize>,
}

impl Plan {
    /// Plans batches of up to `capacity` samples. An op without a valid choice gets its unmeasured
    /// variant.
    pub fn new(
        graph: &Graph,
        capacity: usize,
        target: Target,
        choices: &Choices,
    ) -> Result<Self, DeviceError> {
        graph.check()?;
        Self::in_chunks(graph, capacity, capacity, target, choices)
    }

    /// With at most `most` samples in a chunk.
    pub(in crate::kernels) fn in_chunks(
        graph: &Graph,
        capacity: usize,
        most: usize,
        target: Target,
        choices: &Choices,
    ) -> Result<Self, DeviceError> {
        let limit = target.buffer;
        let too_large = |what: &str, bytes: usize| {
            DeviceError::TooLarge(format!("{what} takes {bytes} bytes, and a buffer holds {limit}"))
        };
        if let Some(len) = graph.param_buffers.iter().find(|&&len| 4 * len > limit) {
            return Err(too_large("the model", 4 * len));
        }
        let group = graph.sample_group();
        let mut needed = 4 * group * graph.shapes.iter().map(|it| it.words()).max().unwrap_or(1);
        let mut most_groups = (limit / needed).min(most.div_ceil(group));
        while most_groups > 0 {
            let groups = capacity.div_ceil(group);
            let chunk = group * groups.div_ceil(groups.div_ceil(most_groups));
            let (buffers, assigned) = (Vec::new(), HashMap::new());
            let steps = steps(Candidates { graph, target: &target, samples: chunk }, choices);
            let graph = graph.clone();
            let mut plan = Self { graph, target, steps, capacity, chunk, buffers, assigned };
            let Lowering { norms, partials, dispatches, .. } = plan.lower(capacity);
            if let Some(long) = dispatches.iter().find(|dispatch| dispatch.loops > LOOP_BUDGET) {
                let (name, loops) = (long.shader.file, long.loops);
                return Err(DeviceError::TooLarge(format!(
                    "a thread of {name} would loop {loops} times"
                )));
            }
            needed = (16 * partials).max(NORM_BYTES * norms);
            if needed <= limit {
                MemoryPlan { sizes: plan.buffers, assigned: plan.assigned } =
                    plan.assign(&dispatches, norms, partials);
                return Ok(plan);
            }
            most_groups = chunk / group / 2;
        }
        Err(too_large("one sample", needed))
    }

    pub fn chunks(&self) -> usize {
        self.capacity.div_ceil(self.chunk)
    }

    /// Bytes of the partial sums.
    pub fn scratch_bytes(&self) -> usize {
        self.buffers[self.assigned[&Resource::Partials]].max(16)
    }

    /// Bytes of one sample of a tensor.
    pub fn sample_bytes(&self, tensor: Tensor) -> usize {
        self.graph.shape(tensor).words()
            * if self.target.is_half(&self.graph, tensor) { 2 } else { 4 }
    }

    pub fn dispatches(&self, samples: usize) -> Vec<Dispatch> {
        self.lower(samples).dispatches
    }

    /// The bytes of tensors that a full batch reads and writes, each counted once for a dispatch,
    /// over the bytes of all convolutions' outputs.
    pub fn traffic(&self) -> f64 {
        let convolutions = self.graph.ops.iter().filter(|op| op.weights().is_some());
        let outputs: usize =
            convolutions.filter_map(Op::output).map(|it| self.sample_bytes(it)).sum();
        let moved: usize =
            self.dispatches(self.capacity).iter().map(|it| it.cost.tensor_bytes).sum();
        moved as f64 / (outputs * self.capacity) as f64
    }

    /// The dispatches for a batch of `samples`, grouped into submissions.
    pub fn submissions(&self, samples: usize) -> Vec<Vec<Dispatch>> {
        let mut submissions: Vec<Vec<Dispatch>> = Vec::new();
        let mut work = 0;
        for dispatch in self.dispatches(samples) {
            work += dispatch.cost.work();
            match submissions.last_mut() {
                Some(open) if work <= SUBMISSION_WORK => open.push(dispatch),
                _ => {
                    work = dispatch.cost.work();
                    submissions.push(vec![dispatch]);
                }
            }
        }
        submissions
    }

    /// A chunk runs on until it needs the others, so a network with no batch statistics holds the
    /// activations of only one chunk at a time.
    fn lower(&self, batch: usize) -> Lowering<'_> {
        let mut lowering = Lowering::new(&self.graph, &self.target);
        lowering.fill_frozen_norms();
        let ops = &self.graph.ops;
        let together = |&(index, _): &(usize, Variant), &(next, _): &(usize, Variant)| {
            let stats = |op: &Op| op.store().is_some_and(|store| store.needs_whole_batch());
            let waits = !self.graph.frozen_norms && ops[index..next].iter().any(stats);
            !(waits || ops[index].is_update() || ops[next].is_update())
        };
        for stretch in self.steps.chunk_by(together) {
            let chunks = if ops[stretch[0].0].is_update() { 1 } else { batch.div_ceil(self.chunk) };
            for index in 0..chunks {
                let samples = self.chunk.min(batch - index * self.chunk);
                let chunk = Chunk { index, samples, capacity: self.chunk, batch };
                stretch.iter().for_each(|&(op, variant)| lowering.lower(op, variant, chunk));
                lowering.sum_gradients();
            }
        }
        lowering
    }

    /// A shorter batch runs a subset of these dispatches in the same order, so it fits too.
    fn assign(
        &self,
        dispatches: &[Dispatch],
        norms: usize,
        partials: usize,
    ) -> MemoryPlan<Resource> {
        let chunks = |&port| (0..self.chunks()).map(move |chunk| Resource::Tensor(port, chunk));
        let kept: Vec<_> = self
            .graph
            .ports
            .iter()
            .flat_map(chunks)
            .chain([Resource::Norms, Resource::Partials])
            .collect();
        let uses = |dispatch: &Dispatch| {
            let resources = dispatch.bindings.iter().map(|&(_, resource)| resource);
            resources.filter(|resource| !matches!(resource, Resource::ParamBuffer(_))).collect()
        };
        MemoryPlan::new(&kept, &dispatches.iter().map(uses).collect::<Vec<_>>(), |resource| {
            match resource {
                Resource::Tensor(tensor, _) => self.sample_bytes(tensor) * self.chunk,
                Resource::Norms => NORM_BYTES * norms,
                _ => 16 * partials,
            }
        })
    }
}

fn steps(candidates: Candidates, choices: &Choices) -> Vec<(usize, Variant)> {
    let step = |index: usize| {
        let chosen =
            choices.get(&index).copied().filter(|&variant| candidates.offers(index, variant));
        (index < candidates.graph.ops.len()).then(|| {
            (
                index,
                chosen
                    .or_else(|| candidates.unmeasured(index).next())
                    .expect("every op has a variant"),
            )
        })
    };
    std::iter::successors(step(0), |(index, variant)| step(index + variant.ops())).collect()
}
