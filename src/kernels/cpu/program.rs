//! Runs a graph's ops in order.
//!
//! The leading ops, up to the first that needs the whole batch, run in [stages](Stage). That is all
//! of inference, and all of a frozen backbone. Each later op runs on the whole batch.

use itertools::Itertools;

use super::floats::lock;
use super::ops::{self, Prepared, Step};
use super::stage::Stage;
use super::team::Team;
use super::workspace::Workspace;
use crate::kernels::graph::{
    Array, DeviceError, Graph, Op, PendingRead, Program, Tensor, afford_on_host,
};

pub struct CpuProgram {
    graph: Graph,
    param_buffers: Vec<Array>,
    stages: Vec<Stage>,
    /// The later ops, as they run together.
    later: Vec<Vec<Op>>,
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
        let stages = Stage::of_leading(graph, leading, capacity);
        let later = || graph.ops[leading..].chunk_by(|a, b| ops::joined(graph, a, b, capacity));
        let kept = stages.iter().flat_map(Stage::shared).chain(graph.ports.iter().copied());
        let whole_plan = Workspace::plan(graph, later(), &kept.unique().collect_vec(), capacity);
        let threads = rayon::current_num_threads().min(capacity);
        let bytes =
            4 * (whole_plan.total() + stages.iter().map(Stage::floats).sum::<usize>() * threads);
        afford_on_host(bytes, None)?;
        Ok(Self {
            graph: graph.clone(),
            param_buffers: param_buffers.iter().map(|&array| array.clone()).collect(),
            whole: Workspace::new(whole_plan),
            prepared: Prepared::default(),
            versions: Vec::new(),
            later: later().map(<[Op]>::to_vec).collect(),
            stages,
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
        let (graph, prepared, workspace) = (&self.graph, &self.prepared, &mut self.whole);
        let mut batch = Step { graph, param_buffers, prepared, workspace, samples, team: None };
        self.stages.iter().for_each(|stage| stage.run(&mut batch));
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
        if !self.stages.is_empty() {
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
