//! The ways in which a GPU can run an op, or a few neighbouring ops as one.

pub(super) mod block;
pub(super) mod cost;
pub(super) mod fusion;
mod menu;
mod sizes;
pub(super) mod staged;
pub(super) mod sums;
pub(super) mod window;

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use self::block::BlockTile;
pub use self::menu::Menu;
use self::staged::{ProductTile, WeightTile};
use self::sums::{Run, Team};
use self::window::WindowTile;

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
