//! Fits a graph to a device's limits: splits the batch into pieces, orders their dispatches and
//! shares buffers between tensors that are never alive together.

use std::collections::HashMap;

use super::dispatch::{Dispatch, Resource};
use super::lower::{Lowering, Piece};
use super::tuning::Tuning;
use crate::graph::{DeviceError, Graph, Op, Shelves};

/// Loop iterations that one thread may run. Mesa 22.3 silently stops at 65,535.
pub const LOOP_BUDGET: usize = 60_000;

/// Multiply-adds after which a submission ends: a fraction of a second on a weak GPU, where
/// Windows resets the device after two.
pub const SUBMISSION_WORK: usize = 1 << 34;

/// Bytes of one entry in the table of norms; see `shaders/common/norm.wgsl`.
const NORM_BYTES: usize = 96;

pub struct Plan {
    pub(super) graph: Graph,
    tuning: Tuning,
    pub capacity: usize,
    /// Samples in a full piece.
    pub piece: usize,
    /// The bytes of each buffer.
    pub buffers: Vec<usize>,
    /// Which buffer holds each resource but the banks.
    pub(super) homes: HashMap<Resource, usize>,
}

impl Plan {
    /// Plans batches of up to `capacity` samples with no buffer above `limit` bytes.
    pub fn new(
        graph: &Graph,
        capacity: usize,
        tuning: Tuning,
        limit: usize,
    ) -> Result<Self, DeviceError> {
        let too_large = |what: &str, bytes: usize| {
            DeviceError::TooLarge(format!("{what} takes {bytes} bytes, and a buffer holds {limit}"))
        };
        if let Some(len) = graph.banks.iter().find(|&&len| 4 * len > limit) {
            return Err(too_large("the model", 4 * len));
        }
        let group = graph.sample_group();
        let widest = graph.shapes.iter().map(|shape| 4 * group * shape.words()).max().unwrap_or(1);
        let mut most_groups = limit / widest;
        let mut needed = widest;
        while most_groups > 0 {
            let groups = capacity.div_ceil(group);
            let piece = group * groups.div_ceil(groups.div_ceil(most_groups));
            let (buffers, homes) = (Vec::new(), HashMap::new());
            let mut plan = Self { graph: graph.clone(), tuning, capacity, piece, buffers, homes };
            let Lowering { norms, partials, dispatches, .. } = plan.lower(capacity);
            if let Some(long) = dispatches.iter().find(|dispatch| dispatch.loops > LOOP_BUDGET) {
                let (name, loops) = (long.shader.family.name, long.loops);
                return Err(DeviceError::TooLarge(format!(
                    "a thread of {name} would loop {loops} times"
                )));
            }
            needed = (16 * partials).max(NORM_BYTES * norms);
            if needed <= limit {
                Shelves { sizes: plan.buffers, homes: plan.homes } =
                    plan.house(&dispatches, norms, partials);
                return Ok(plan);
            }
            most_groups = piece / group / 2;
        }
        Err(too_large("one sample", needed))
    }

    pub fn pieces(&self) -> usize {
        self.capacity.div_ceil(self.piece)
    }

    /// The dispatches for a batch of `samples`, grouped into submissions.
    pub fn submissions(&self, samples: usize) -> Vec<Vec<Dispatch>> {
        let mut submissions: Vec<Vec<Dispatch>> = Vec::new();
        let mut work = 0;
        for dispatch in self.lower(samples).dispatches {
            work += dispatch.work;
            match submissions.last_mut() {
                Some(open) if work <= SUBMISSION_WORK => open.push(dispatch),
                _ => {
                    work = dispatch.work;
                    submissions.push(vec![dispatch]);
                }
            }
        }
        submissions
    }

    /// A piece runs on until it needs the others, so a network with no batch statistics holds the
    /// activations of only one piece at a time.
    fn lower(&self, batch: usize) -> Lowering<'_> {
        let mut lowering = Lowering::new(&self.graph, self.tuning);
        let together = |op: &Op, next: &Op| {
            !(op.store().is_some_and(|store| store.needs_whole_batch())
                || op.is_on_banks()
                || next.is_on_banks())
        };
        for stretch in self.graph.ops.chunk_by(together) {
            let pieces = if stretch[0].is_on_banks() { 1 } else { batch.div_ceil(self.piece) };
            for index in 0..pieces {
                let samples = self.piece.min(batch - index * self.piece);
                let piece = Piece { index, samples, capacity: self.piece, batch };
                stretch.iter().for_each(|op| lowering.lower(op, piece));
            }
        }
        lowering
    }

    /// A shorter batch runs a subset of these dispatches in the same order, so it fits too.
    fn house(&self, dispatches: &[Dispatch], norms: usize, partials: usize) -> Shelves<Resource> {
        let pieces = |&port| (0..self.pieces()).map(move |piece| Resource::Tensor(port, piece));
        let kept: Vec<_> = self
            .graph
            .ports
            .iter()
            .flat_map(pieces)
            .chain([Resource::Norms, Resource::Partials])
            .collect();
        let uses = |dispatch: &Dispatch| {
            let resources = dispatch.bindings.iter().map(|&(_, resource)| resource);
            resources.filter(|resource| !matches!(resource, Resource::Bank(_))).collect()
        };
        Shelves::new(&kept, &dispatches.iter().map(uses).collect::<Vec<_>>(), |resource| {
            match resource {
                Resource::Tensor(tensor, _) => 4 * self.graph.shape(tensor).words() * self.piece,
                Resource::Norms => NORM_BYTES * norms,
                _ => 16 * partials,
            }
        })
    }
}
