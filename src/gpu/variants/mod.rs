//! The ways in which a GPU can run an op, or a few neighbouring ops as one.

pub(super) mod block;
pub(super) mod cost;
pub(super) mod fusion;
pub(super) mod staged;
pub(super) mod sums;
pub(super) mod window;

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use self::block::{BlockTile, Sizes};
use self::cost::Demand;
use self::fusion::{Block, Excite, is_gradient_pair};
use self::staged::{Layer, ProductTile, WeightTile};
use self::sums::{Run, Stream, Team};
use self::window::{Filtering, WindowTile};
use super::target::Target;
use crate::graph::{Gradient, Graph, Op, Store, Tensor, View};

/// The variant of each step, by the step's first op.
pub type Choices = BTreeMap<usize, Variant>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "pipeline", derive(serde::Serialize, serde::Deserialize))]
pub enum Variant {
    /// An op's only form, or its form for a software driver.
    Plain,
    Product(ProductTile),
    Weights(WeightTile),
    /// Both gradients of a pointwise layer, with one merge, and `together` in one dispatch.
    Gradients {
        weights: WeightTile,
        product: ProductTile,
        together: bool,
    },
    Window(WindowTile),
    Team(Team),
    Run(Run),
    Excite {
        workgroup: usize,
    },
    Block(BlockTile, Tail),
}

/// How far a fused block goes after its depthwise convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "pipeline", derive(serde::Serialize, serde::Deserialize))]
pub enum Tail {
    None,
    Project,
    Pool,
    Excite { workgroup: usize },
}

impl Variant {
    /// How many ops it does.
    pub fn ops(&self) -> usize {
        match self {
            Self::Gradients { .. } | Self::Block(_, Tail::None) => 2,
            Self::Excite { .. } | Self::Block(_, Tail::Project | Tail::Pool) => 3,
            Self::Block(_, Tail::Excite { .. }) => 5,
            _ => 1,
        }
    }

    /// Variants that agree in this run the same branches of their shader.
    pub fn branches(&self) -> [usize; 3] {
        match *self {
            Self::Product(tile) => [self.kind()[0], tile.columns, (tile.splits > 1).into()],
            Self::Weights(tile) => [3, self.kind()[1], (tile.groups > 1).into()],
            Self::Window(tile) => [5, tile.channels, 0],
            Self::Team(team) => [6, (team.size > 1).into(), 0],
            Self::Run(run) => [7, run.0.min(4), 0],
            Self::Block(tile, _) => [9, tile.columns, (tile.area[1] == tile.tile[1]).into()],
            _ => [self.kind()[0], self.kind()[1], 0],
        }
    }

    /// Variants of one kind tend to be slow together.
    fn kind(&self) -> [usize; 4] {
        match *self {
            Self::Plain => [0; 4],
            Self::Product(tile) if tile.matrices => [1, tile.workgroup, tile.height, 0],
            Self::Product(tile) => [2, tile.rows(), tile.columns, tile.splits],
            Self::Weights(tile) => {
                let blocks = if tile.matrices { 0 } else { tile.columns[0] * tile.columns[1] };
                [3, blocks, tile.groups, tile.workgroup]
            }
            Self::Gradients { together, .. } => [4, together.into(), 0, 0],
            Self::Window(tile) => [5, tile.channels, tile.tile[0], tile.tile[1]],
            Self::Team(team) => [6, team.workgroup, team.size, 0],
            Self::Run(run) => [7, run.0, 0, 0],
            Self::Excite { workgroup } => [8, workgroup, 0, 0],
            Self::Block(tile, _) => [9, tile.workgroup, tile.chunk, tile.tile[0] * tile.tile[1]],
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let by = |sides: [usize; 2]| sides.iter().join("x");
        let unit = |matrices| if matrices { "matrices" } else { "staged" };
        match *self {
            Self::Plain => write!(out, "plain"),
            Self::Product(tile @ ProductTile { workgroup, height, splits, depth, .. }) => {
                let (whole, own) =
                    (by([height, 4 * tile.span()]), by([tile.rows(), 4 * tile.columns]));
                write!(
                    out,
                    "{} {whole}x{}/{own}/{splits} t{workgroup}",
                    unit(tile.matrices),
                    4 * depth
                )
            }
            Self::Weights(tile @ WeightTile { workgroup, step, groups, .. }) => {
                let [whole, own] = [tile.spans(), tile.columns].map(|it| by(it.map(|n| 4 * n)));
                write!(out, "{} {whole}x{step}/{own} t{workgroup} g{groups}", unit(tile.matrices))
            }
            Self::Gradients { weights, product, together } => {
                let link = if together { "with" } else { "then" };
                write!(out, "{} {link} {}", Self::Weights(weights), Self::Product(product))
            }
            Self::Window(WindowTile { workgroup, channels, tile, each }) => {
                write!(out, "tile {}x{channels}*{each} t{workgroup}", by(tile))
            }
            Self::Team(Team { workgroup, size }) => write!(out, "team {size} t{workgroup}"),
            Self::Run(Run(pixels)) => write!(out, "run {pixels}"),
            Self::Excite { workgroup } => write!(out, "fused t{workgroup}"),
            Self::Block(BlockTile { workgroup, area, tile, chunk, columns }, tail) => {
                let (area, tile) = (by(area), by(tile));
                write!(out, "fused {area}x{}/{tile}x{} t{workgroup}", 4 * chunk, 4 * columns)?;
                if let Tail::Excite { workgroup } = tail {
                    write!(out, "+t{workgroup}")
                } else {
                    Ok(())
                }
            }
        }
    }
}

/// The variants of a graph's ops on one device, for pieces of `samples`.
#[derive(Clone, Copy)]
pub struct Menu<'a> {
    pub graph: &'a Graph,
    pub target: &'a Target,
    pub samples: usize,
}

impl Menu<'_> {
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
        if is_gradient_pair(self.graph, index)
            && let (Some(Variant::Weights(weights)), Some(Variant::Product(product))) =
                (best(index, 1), best(index + 1, 1))
        {
            let ways = [true, false].into_iter();
            return ways
                .filter(|&together| !together || self.fit_together(index, weights, product))
                .map(|together| Variant::Gradients { weights, product, together })
                .collect();
        }
        let block = Block::at(self.graph, index).and_then(|_| best(index, 3));
        let Some(Variant::Block(tile, Tail::Pool)) = block else { return Vec::new() };
        let ends = self.excite_workgroups(index + 2);
        ends.into_iter().map(|workgroup| Variant::Block(tile, Tail::Excite { workgroup })).collect()
    }

    /// The combinations of the most promising variants.
    pub fn promising_combinations(&self, index: usize) -> Vec<Variant> {
        self.combinations(index, |at, ops| self.variants(at).into_iter().find(|it| it.ops() == ops))
    }

    /// The most fused of the promising variants: what runs where nothing was measured.
    pub fn unmeasured(&self, index: usize) -> Variant {
        let all = self.promising_combinations(index).into_iter().chain(self.variants(index));
        all.rev().max_by_key(Variant::ops).expect("every op has a variant")
    }

    /// Whether a variant, perhaps from a file, is one that the op and the device can take.
    pub fn offers(&self, index: usize, variant: Variant) -> bool {
        let alone = |at: usize, part| self.costed(at).iter().any(|&(offered, _)| offered == part);
        let parts = match variant {
            Variant::Gradients { weights, product, .. } => {
                vec![(index, Variant::Weights(weights)), (index + 1, Variant::Product(product))]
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

    fn fit_together(&self, index: usize, weights: WeightTile, product: ProductTile) -> bool {
        let workgroup = weights.workgroup.max(product.workgroup);
        let (input, gradient, store) = match self.graph.ops[index..index + 2] {
            [
                Op::PointwiseWeightGradient { input, gradient, .. },
                Op::PointwiseInputGradient { store, .. },
            ] => (input, gradient, store),
            _ => return false,
        };
        // Beside x, dy, y and the weights: the norms, the partial sums, dw and the options.
        let options =
            [input.gate, gradient.normed, store.add, store.through.map(|view| view.tensor)];
        let normed = input.norm.is_some() || gradient.normed.is_some() || store.needs_whole_batch();
        let sliced = weights.slice_rows(&self.layer(index)) < self.layer(index).rows;
        let sums = 1 + usize::from(!sliced && store.needs_whole_batch());
        let bindings = 4 + usize::from(normed) + sums + options.iter().flatten().count();
        let stash = weights.stash(workgroup).max(product.stash(workgroup));
        !weights.matrices
            && !product.matrices
            && bindings <= self.target.bindings
            && 16 * stash <= self.target.stash
    }

    fn excite_workgroups(&self, index: usize) -> Vec<usize> {
        let Some(excite) = Excite::at(self.graph, index) else { return Vec::new() };
        let widest = excite.columns(self.graph).into_iter().max().unwrap_or(0);
        let fits = |&workgroup: &usize| {
            (widest..=self.target.workgroup).contains(&workgroup)
                && 32 * workgroup <= self.target.stash
        };
        [512, 256, 1024].into_iter().filter(fits).collect()
    }

    /// Every variant that fits the device, with its estimated cycles.
    fn costed(&self, index: usize) -> Vec<(Variant, f32)> {
        fn each<T: Copy>(
            tiles: Vec<T>,
            variant: impl Fn(T) -> Variant,
            demand: impl Fn(&T) -> Demand,
        ) -> Vec<(Variant, Demand)> {
            tiles.iter().map(|tile| (variant(*tile), demand(tile))).collect()
        }
        let op = &self.graph.ops[index];
        let mut all = match *op {
            _ if self.target.is_software() || !op.is_layer() => return vec![(Variant::Plain, 0.0)],
            Op::PointwiseWeightGradient { .. } => {
                let layer = self.layer(index);
                each(WeightTile::all(&layer), Variant::Weights, |tile| tile.demand(&layer))
            }
            Op::Pointwise { .. } | Op::PointwiseInputGradient { .. } => {
                let layer = self.layer(index);
                each(ProductTile::all(&layer), Variant::Product, |tile| tile.demand(&layer))
            }
            Op::Depthwise { .. } | Op::DepthwiseGradients { .. } => {
                let layer = self.filtering(index);
                each(WindowTile::all(&layer), Variant::Window, |tile| tile.demand(&layer))
            }
            Op::Map { store, .. } => {
                let (stream, tallies) = (self.stream(op, store.output), store.needs_whole_batch());
                each(Run::all(stream.pixels), Variant::Run, |run| run.demand(&stream, tallies))
            }
            Op::Pool { input, .. } | Op::GateGradient { input, .. } => {
                let stream = self.stream(op, input.tensor);
                each(Team::all(stream.pixels), Variant::Team, |team| team.demand(&stream))
            }
            _ => unreachable!("not a layer"),
        };
        if let Some(block) = Block::at(self.graph, index) {
            let short = if block.pooled.is_some() { Tail::Pool } else { Tail::None };
            for tail in [short].into_iter().chain(block.project.map(|_| Tail::Project)) {
                let sizes = self.block_sizes(&block, tail);
                let variant = |tile| Variant::Block(tile, tail);
                all.extend(each(BlockTile::all(&sizes), variant, |tile| tile.demand(&sizes)));
            }
        }
        let Target { stash, workgroup, .. } = *self.target;
        let fitting =
            all.into_iter().filter(|(_, it)| it.stash <= stash && it.workgroup <= workgroup);
        // A workgroup sums a whole sample, so its threads' loops bound the sample's size.
        let small = op.tensors().iter().all(|&tensor| self.graph.shape(tensor).words() <= 1 << 22);
        let fused = self.excite_workgroups(index).into_iter().filter(|_| small);
        (fitting.map(|(variant, demand)| (variant, demand.cycles())))
            .chain(fused.map(|workgroup| (Variant::Excite { workgroup }, 0.0)))
            .collect()
    }

    /// Bytes of one of the tensor's numbers.
    fn bytes(&self, tensor: Tensor) -> usize {
        if self.target.is_half(self.graph, tensor) { 2 } else { 4 }
    }

    pub(super) fn layer(&self, index: usize) -> Layer {
        let of_view = |view: View| 1 + usize::from(view.gate.is_some());
        let of_gradient = |gradient: Gradient| 1 + usize::from(gradient.normed.is_some());
        let of_store =
            |it: Store| usize::from(it.add.is_some()) + usize::from(it.through.is_some());
        let op = &self.graph.ops[index];
        let (input, output, loads, bias) = match *op {
            Op::Pointwise { input, store, .. } => {
                (input.tensor, store.output, [of_view(input), of_store(store)], false)
            }
            Op::PointwiseInputGradient { gradient, store, .. } => {
                (gradient.tensor, store.output, [of_gradient(gradient), of_store(store)], false)
            }
            Op::PointwiseWeightGradient { input, gradient, bias, .. } => {
                (input.tensor, gradient.tensor, [of_view(input), of_gradient(gradient)], bias)
            }
            _ => unreachable!("not a pointwise op"),
        };
        Layer {
            rows: self.samples * self.graph.shape(input).pixels(),
            inputs: self.graph.shape(input).channels / 4,
            outputs: self.graph.shape(output).channels / 4,
            column_bytes: 4 * self.bytes(input),
            loads,
            tallies: op.store().is_some_and(|store| store.needs_whole_batch()),
            matrices: self.target.matrices.filter(|_| self.bytes(input) == 2 && !bias),
        }
    }

    pub(super) fn filtering(&self, index: usize) -> Filtering {
        let op = &self.graph.ops[index];
        let (input, output, window, backward) = match *op {
            Op::Depthwise { input, window, store, .. } => (input, store.output, window, false),
            Op::DepthwiseGradients { input, gradient, window, .. } => {
                (input, gradient.tensor, window, true)
            }
            _ => unreachable!("not a depthwise op"),
        };
        Filtering {
            samples: self.samples,
            input: self.graph.shape(input.tensor),
            output: self.graph.shape(output),
            window,
            backward,
            tallies: op.store().is_some_and(|store| store.needs_whole_batch()),
            bytes: self.bytes(output),
            room: self.target.buffer,
        }
    }

    pub(super) fn block_sizes(&self, block: &Block, tail: Tail) -> Sizes {
        let bytes = self.bytes(block.filter.store.output);
        Sizes::of(self.graph, block, tail == Tail::Project, self.samples, bytes)
    }

    fn stream(&self, op: &Op, tensor: Tensor) -> Stream {
        let shape = self.graph.shape(tensor);
        let moved = op.tensors().into_iter().unique().filter(|&t| self.graph.shape(t) == shape);
        let bytes = moved.map(|tensor| 4 * self.bytes(tensor)).sum();
        Stream { samples: self.samples, pixels: shape.pixels(), columns: shape.channels / 4, bytes }
    }
}
