//! The memory of a stretch of ops.

use std::collections::HashMap;

use super::floats::Floats;
use crate::kernels::graph::{Graph, MemoryPlan, Op, Tensor};

/// A batch norm's numbers for each channel; `shaders/common/norm.wgsl` defines them. Those that
/// are `Floats` are [repeated](super::rows::repeated).
#[derive(Default)]
pub struct Normalised {
    pub scale: Floats,
    pub shift: Floats,
    pub mean: Floats,
    pub inverse_deviation: Vec<f32>,
    pub tilt: Floats,
    pub offset: Floats,
}

pub struct Workspace {
    memory_plan: MemoryPlan<Tensor>,
    buffers: Vec<Floats>,
    pub norms: HashMap<Tensor, Normalised>,
}

impl Workspace {
    /// Plans for `chains` of ops on up to `samples`. The `kept` tensors live from before them until
    /// after.
    pub fn plan<'a>(
        graph: &Graph,
        chains: impl Iterator<Item = &'a [Op]>,
        kept: &[Tensor],
        samples: usize,
    ) -> MemoryPlan<Tensor> {
        let stored = |chain: &[Op]| {
            let passed: Vec<_> = chain[..chain.len() - 1].iter().flat_map(Op::output).collect();
            chain.iter().flat_map(Op::tensors).filter(|tensor| !passed.contains(tensor)).collect()
        };
        let steps: Vec<_> = chains.map(stored).collect();
        MemoryPlan::new(kept, &steps, |tensor| graph.shape(tensor).words() * samples)
    }

    pub fn new(memory_plan: MemoryPlan<Tensor>) -> Self {
        let buffers = memory_plan.sizes.iter().map(|&len| Floats::zeros(len)).collect();
        Self { memory_plan, buffers, norms: HashMap::new() }
    }

    /// May be longer than the tensor.
    pub fn get(&self, tensor: Tensor) -> &[f32] {
        &self.buffers[self.memory_plan.assigned[&tensor]]
    }

    pub fn get_mut(&mut self, tensor: Tensor) -> &mut Floats {
        &mut self.buffers[self.memory_plan.assigned[&tensor]]
    }
}
