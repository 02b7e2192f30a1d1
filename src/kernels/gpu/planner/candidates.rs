//! Which variants an op has on a device, and in what order to try them.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::cost::Demand;
use super::variant::{Tail, Variant};
use crate::kernels::gpu::block::fusion::FusedBlock;
use crate::kernels::gpu::block::tiles::BlockTile;
use crate::kernels::gpu::depthwise::tiles::DepthwiseTile;
use crate::kernels::gpu::excite::fusion::FusedExcite;
use crate::kernels::gpu::map::tiles::MapTile;
use crate::kernels::gpu::pointwise::tiles::{MatmulTile, WeightTile};
use crate::kernels::gpu::reduce::tiles::ReductionGroup;
use crate::kernels::gpu::target::Target;
use crate::kernels::graph::{Graph, Op};

/// The variants of a graph's ops on one device, for chunks of `samples`.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub graph: &'a Graph,
    pub target: &'a Target,
    pub samples: usize,
}

impl Candidates<'_> {
    /// The variants that start at an op and stand alone. Kinds take turns, the most promising first.
    pub fn variants(&self, index: usize) -> Vec<Variant> {
        let mut all = self.costed(index);
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut seen = BTreeMap::new();
        let mut handicapped = |(variant, cycles): (Variant, f32)| {
            let earlier = seen.entry((variant.ops(), variant.kind())).or_insert(0);
            *earlier += 1;
            (variant, cycles * 1.3_f32.powi(*earlier))
        };
        let all = all.into_iter().unique_by(|(variant, _)| *variant).map(&mut handicapped);
        all.sorted_by(|a, b| a.1.total_cmp(&b.1)).map(|(variant, _)| variant).collect()
    }

    /// The variants that are made of others. `best(index, ops)` gives the one to build on.
    pub fn combinations(
        &self,
        index: usize,
        best: impl Fn(usize, usize) -> Option<Variant>,
    ) -> Vec<Variant> {
        if let [op, next, ..] = &self.graph.ops[index..]
            && op.pairs_with(next)
            && let (Some(Variant::Weights(weights)), Some(Variant::Matmul(matmul))) =
                (best(index, 1), best(index + 1, 1))
        {
            let ways = [true, false].into_iter();
            return ways
                .filter(|&together| !together || self.fit_together(index, weights, matmul))
                .map(|together| Variant::Gradients { weights, matmul, together })
                .collect();
        }
        let block = FusedBlock::at(self.graph, index).and_then(|_| best(index, 3));
        let Some(Variant::Block(tile, Tail::Pool)) = block else { return Vec::new() };
        let ends = self.excite_workgroups(index + 2);
        ends.into_iter().map(|workgroup| Variant::Block(tile, Tail::Excite { workgroup })).collect()
    }

    /// The combinations of the most promising variants.
    pub fn promising_combinations(&self, index: usize) -> Vec<Variant> {
        self.combinations(index, |at, ops| self.variants(at).into_iter().find(|it| it.ops() == ops))
    }

    /// The variants in the order in which they run where nothing was measured: the most fused first.
    pub fn unmeasured(&self, index: usize) -> impl Iterator<Item = Variant> + use<> {
        let all = self.promising_combinations(index).into_iter().chain(self.variants(index));
        all.sorted_by_key(|variant| std::cmp::Reverse(variant.ops()))
    }

    /// Whether a variant, perhaps from a file, is one that the op and the device can take.
    pub fn offers(&self, index: usize, variant: Variant) -> bool {
        let alone = |at: usize, part| self.costed(at).iter().any(|&(offered, _)| offered == part);
        let parts = match variant {
            Variant::Gradients { weights, matmul, .. } => {
                vec![(index, Variant::Weights(weights)), (index + 1, Variant::Matmul(matmul))]
            }
            Variant::Block(tile, Tail::Excite { .. }) => {
                vec![(index, Variant::Block(tile, Tail::Pool))]
            }
            _ => return index < self.graph.ops.len() && alone(index, variant),
        };
        let part = |at, ops| {
            parts.iter().find(|part| (part.0, part.1.ops()) == (at, ops)).map(|part| part.1)
        };
        parts.iter().all(|&(at, part)| self.offers(at, part))
            && self.combinations(index, part).contains(&variant)
    }

    fn workgroup_memory(&self) -> usize {
        self.target.workgroup_memory.min(self.target.chip.workgroup_memory)
    }

    fn workgroup(&self) -> usize {
        self.target.workgroup.min(self.target.chip.workgroup)
    }

    fn fit_together(&self, index: usize, weights: WeightTile, matmul: MatmulTile) -> bool {
        let workgroup = weights.workgroup.max(matmul.workgroup);
        let (input, gradient, store) = match self.graph.ops[index..index + 2] {
            [
                Op::PointwiseWeightGradient { input, gradient, .. },
                Op::PointwiseInputGradient { store, .. },
            ] => (input, gradient, store),
            _ => return false,
        };
        // Beside x, dy, y and the weights: the norms, the partial sums, dw and the options.
        let options = [
            input.gate,
            gradient.normed.filter(|_| !self.graph.frozen_norms),
            store.add,
            store.through.map(|view| view.tensor),
        ];
        let normed =
            input.norm.is_some() || gradient.normed.is_some() || self.graph.leaves_stats(store);
        let split_k = weights.split_rows(&self.matmul_sizes(index)) < self.matmul_sizes(index).rows;
        let sums = 1 + usize::from(!split_k && self.graph.leaves_stats(store));
        let bindings = 4 + usize::from(normed) + sums + options.iter().flatten().count();
        let workgroup_memory =
            weights.workgroup_memory(workgroup).max(matmul.workgroup_memory(workgroup));
        self.target.chip.joins_gradients
            && !weights.matrices
            && !matmul.matrices
            && bindings <= self.target.bindings
            && 16 * workgroup_memory <= self.workgroup_memory()
    }

    fn excite_workgroups(&self, index: usize) -> Vec<usize> {
        let Some(excite) = FusedExcite::at(self.graph, index) else { return Vec::new() };
        let widest = excite.vec4s(self.graph).into_iter().max().unwrap_or(0);
        let fits = |&workgroup: &usize| {
            (widest
                ..=self
                    .target
                    .workgroup
                    .min(self.target.chip.workgroup.max(widest.next_power_of_two())))
                .contains(&workgroup)
                && 32 * workgroup <= self.workgroup_memory()
        };
        [512, 256, 1024].into_iter().filter(fits).collect()
    }

    /// What each tile of a layer asks of the device, whether it fits or not.
    pub fn demands(&self, index: usize) -> Vec<(Variant, Demand)> {
        fn each<T: Copy>(
            tiles: Vec<T>,
            variant: impl Fn(T) -> Variant,
            demand: impl Fn(&T) -> Demand,
        ) -> Vec<(Variant, Demand)> {
            tiles.iter().map(|tile| (variant(*tile), demand(tile))).collect()
        }
        let op = &self.graph.ops[index];
        let mut all = match *op {
            Op::PointwiseWeightGradient { .. } => {
                let layer = self.matmul_sizes(index);
                each(WeightTile::all(&layer), Variant::Weights, |tile| tile.demand(&layer))
            }
            Op::Pointwise { .. } | Op::PointwiseInputGradient { .. } => {
                let layer = self.matmul_sizes(index);
                each(MatmulTile::all(&layer), Variant::Matmul, |tile| tile.demand(&layer))
            }
            Op::Depthwise { .. } | Op::DepthwiseGradients { .. } => {
                let layer = self.depthwise_sizes(index);
                each(DepthwiseTile::all(&layer), Variant::Depthwise, |tile| tile.demand(&layer))
            }
            Op::Map { store, .. } => {
                let (stream, stats) =
                    (self.stream(op, store.output), self.graph.leaves_stats(store));
                each(MapTile::all(stream.pixels), Variant::Map, |run| run.demand(&stream, stats))
            }
            Op::Pool { input, .. } | Op::GateGradient { input, .. } => {
                let stream = self.stream(op, input.tensor);
                each(ReductionGroup::all(stream.pixels), Variant::ReductionGroup, |reduction| {
                    reduction.demand(&stream)
                })
            }
            _ => unreachable!("not a layer"),
        };
        if let Some(block) = FusedBlock::at(self.graph, index) {
            let short = if block.pooled.is_some() { Tail::Pool } else { Tail::None };
            for tail in [short].into_iter().chain(block.project.map(|_| Tail::Project)) {
                let sizes = self.block_sizes(&block, tail);
                let variant = |tile| Variant::Block(tile, tail);
                all.extend(each(BlockTile::all(&sizes), variant, |tile| tile.demand(&sizes)));
            }
        }
        all
    }

    /// Every variant that fits the device, with its estimated cycles.
    fn costed(&self, index: usize) -> Vec<(Variant, f32)> {
        let (op, chip) = (&self.graph.ops[index], &self.target.chip);
        if self.target.is_software() || !op.is_layer() {
            return vec![(Variant::Plain, 0.0)];
        }
        let mut all = self.demands(index);
        all.retain(|(_, it)| {
            it.workgroup_memory <= self.workgroup_memory() && it.workgroup <= self.workgroup()
        });
        // A variant that spills stays only if the op has no other.
        let fewest = all.iter().filter(|it| it.0.ops() == 1).map(|it| it.1.registers).min();
        let registers = chip.thread_registers.max(fewest.unwrap_or(0));
        let fitting = all.into_iter().filter(|(_, it)| it.registers <= registers);
        // A workgroup sums a whole sample, so its threads' loops bound the sample's size.
        let small = op.tensors().iter().all(|&tensor| self.graph.shape(tensor).words() <= 1 << 22);
        let fused = self.excite_workgroups(index).into_iter().filter(|_| small);
        (fitting.map(|(variant, demand)| (variant, demand.cycles(chip))))
            .chain(fused.map(|workgroup| (Variant::Excite { workgroup }, 0.0)))
            .collect()
    }
}
