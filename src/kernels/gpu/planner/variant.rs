//! The ways in which a GPU can run an op, or a few neighbouring ops as one.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use crate::kernels::gpu::block::tiles::BlockTile;
use crate::kernels::gpu::depthwise::tiles::DepthwiseTile;
use crate::kernels::gpu::map::tiles::MapTile;
use crate::kernels::gpu::pointwise::tiles::{MatmulTile, WeightTile};
use crate::kernels::gpu::reduce::tiles::ReductionGroup;

/// The variant of each step, by the step's first op.
pub type Choices = BTreeMap<usize, Variant>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    /// An op's only form, or its form for a software driver.
    Plain,
    Matmul(MatmulTile),
    Weights(WeightTile),
    /// Both gradients of a pointwise layer, with one merge, and `together` in one dispatch.
    Gradients {
        weights: WeightTile,
        matmul: MatmulTile,
        together: bool,
    },
    Depthwise(DepthwiseTile),
    ReductionGroup(ReductionGroup),
    Map(MapTile),
    Excite {
        workgroup: usize,
    },
    Block(BlockTile, Tail),
}

/// How far a fused block goes after its depthwise convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
            Self::Matmul(tile) => [self.kind()[0], tile.vec4s, (tile.splits > 1).into()],
            Self::Weights(tile) => [3, self.kind()[1], (tile.groups > 1).into()],
            Self::Depthwise(tile) => [5, tile.channels, 0],
            Self::ReductionGroup(reduction) => [6, (reduction.size > 1).into(), 0],
            Self::Map(run) => [7, run.0.min(4), 0],
            Self::Block(tile, _) => {
                [9 + usize::from(tile.by_rows), tile.vec4s, (tile.area[1] == tile.tile[1]).into()]
            }
            _ => [self.kind()[0], self.kind()[1], 0],
        }
    }

    /// Variants of one kind tend to be slow together.
    pub(super) fn kind(&self) -> [usize; 4] {
        match *self {
            Self::Plain => [0; 4],
            Self::Matmul(tile) if tile.matrices => [1, tile.workgroup, tile.height, 0],
            Self::Matmul(tile) => [2, tile.rows(), tile.vec4s, tile.splits],
            Self::Weights(tile) => {
                let blocks = if tile.matrices { 0 } else { tile.vec4s[0] * tile.vec4s[1] };
                [3, blocks, tile.groups, tile.workgroup]
            }
            Self::Gradients { together, .. } => [4, together.into(), 0, 0],
            Self::Depthwise(tile) => [5, tile.channels, tile.tile[0], tile.tile[1]],
            Self::ReductionGroup(reduction) => [6, reduction.workgroup, reduction.size, 0],
            Self::Map(run) => [7, run.0, 0, 0],
            Self::Excite { workgroup } => [8, workgroup, 0, 0],
            Self::Block(tile, _) => [9, tile.workgroup, tile.chunk, tile.tile[0] * tile.tile[1]],
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let by = |sides: [usize; 2]| sides.iter().join("x");
        let unit = |matrices| if matrices { "matrices" } else { "tiled" };
        match *self {
            Self::Plain => write!(out, "plain"),
            Self::Matmul(tile @ MatmulTile { workgroup, height, splits, depth, .. }) => {
                let (whole, own) =
                    (by([height, 4 * tile.span()]), by([tile.rows(), 4 * tile.vec4s]));
                write!(
                    out,
                    "{} {whole}x{}/{own}/{splits} t{workgroup}",
                    unit(tile.matrices),
                    4 * depth
                )
            }
            Self::Weights(tile @ WeightTile { workgroup, step, groups, .. }) => {
                let [whole, own] = [tile.spans(), tile.vec4s].map(|it| by(it.map(|n| 4 * n)));
                write!(out, "{} {whole}x{step}/{own} t{workgroup} g{groups}", unit(tile.matrices))
            }
            Self::Gradients { weights, matmul, together } => {
                let link = if together { "with" } else { "then" };
                write!(out, "{} {link} {}", Self::Weights(weights), Self::Matmul(matmul))
            }
            Self::Depthwise(DepthwiseTile { workgroup, channels, tile, each }) => {
                write!(out, "tile {}x{channels}*{each} t{workgroup}", by(tile))
            }
            Self::ReductionGroup(ReductionGroup { workgroup, size }) => {
                write!(out, "reduction {size} t{workgroup}")
            }
            Self::Map(MapTile(pixels)) => write!(out, "run {pixels}"),
            Self::Excite { workgroup } => write!(out, "fused t{workgroup}"),
            Self::Block(BlockTile { workgroup, area, tile, chunk, vec4s, by_rows }, tail) => {
                let (area, tile) = (by(area), by(tile));
                let rows = if by_rows { " by rows" } else { "" };
                write!(out, "fused {area}x{}/{tile}x{}{rows} t{workgroup}", 4 * chunk, 4 * vec4s)?;
                if let Tail::Excite { workgroup } = tail {
                    write!(out, "+t{workgroup}")
                } else {
                    Ok(())
                }
            }
        }
    }
}
