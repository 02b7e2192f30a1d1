//! Tiles of the pointwise kernels in `shaders/staged/`.

use itertools::iproduct;

use super::cost::{Demand, even_tiles};
use crate::kernels::gpu::target::Matrices;

/// Workgroups beyond which a product's each make several tiles, and so leave fewer tallies.
const PRODUCT_GROUPS: usize = 4096;
/// Keeps a thread's f32 sums short, and its loop far below the budget.
const LONGEST_SUM: usize = 4096;

/// A pointwise layer as a kernel sees it. Widths are in columns of four channels.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub rows: usize,
    pub inputs: usize,
    pub outputs: usize,
    /// Bytes of a stored column.
    pub column_bytes: usize,
    /// How many tensors are loaded for an input, and for an output or its gradient.
    pub loads: [usize; 2],
    pub tallies: bool,
    /// The device's, if the layer may use them.
    pub matrices: Option<Matrices>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "pipeline", derive(serde::Serialize, serde::Deserialize))]
pub struct ProductTile {
    pub workgroup: usize,
    /// Rows of a workgroup's tile.
    pub height: usize,
    pub lanes: usize,
    /// Columns of a thread.
    pub columns: usize,
    pub splits: usize,
    pub depth: usize,
    pub matrices: bool,
}

impl ProductTile {
    pub fn all(layer: &Layer) -> Vec<Self> {
        let mut tiles = Vec::new();
        for (workgroup, span, columns, rows, splits, depth) in iproduct!(
            [128, 256],
            even_tiles(layer.outputs, &[4, 8, 16, 32]),
            [1, 2],
            [1, 2, 4, 8],
            [1, 4, 16],
            even_tiles(layer.inputs, &[2, 4, 8, 16, 32, 64])
        ) {
            let lanes = span.div_ceil(columns);
            let height = workgroup / (lanes * splits) * rows;
            if height > 0 && depth >= splits && columns <= span {
                let matrices = false;
                tiles.push(Self { workgroup, height, lanes, columns, splits, depth, matrices });
            }
        }
        let Some(Matrices { side, .. }) = layer.matrices else { return tiles };
        let whole = |count: usize, mosts: &[usize]| {
            let fragments = even_tiles(count.div_ceil(side / 4), mosts);
            fragments.into_iter().map(move |fragments| fragments * side / 4).collect::<Vec<_>>()
        };
        for (workgroup, height, lanes, depth) in iproduct!(
            [128, 256],
            [32, 64, 128, 256],
            whole(layer.outputs, &[2, 4, 6, 9]),
            whole(layer.inputs, &[2, 3, 6])
        ) {
            let (columns, splits) = (1, 1);
            tiles.push(Self { workgroup, height, lanes, columns, splits, depth, matrices: true });
        }
        tiles
    }

    pub fn span(&self) -> usize {
        self.lanes * self.columns
    }

    pub fn bands(&self) -> usize {
        (self.workgroup / (self.lanes * self.splits)).min(self.height)
    }

    /// Of a thread.
    pub fn rows(&self) -> usize {
        self.height.div_ceil(self.bands())
    }

    /// The tiles that a workgroup makes.
    pub fn passes(&self, layer: &Layer) -> usize {
        let tiles = layer.rows.div_ceil(self.height);
        (tiles * layer.outputs.div_ceil(self.span())).div_ceil(PRODUCT_GROUPS).min(64)
    }

    /// Vec4s of the stash, in a workgroup that may be larger than the tile's own.
    pub fn stash(&self, workgroup: usize) -> usize {
        let split = if self.splits > 1 { self.rows() * self.columns * workgroup } else { 0 };
        let staged = if self.matrices {
            self.height * (self.span() + 1)
        } else {
            self.depth * (4 * self.span() + 1) + split.max(self.height * (self.depth | 1))
        };
        staged.max(3 * workgroup)
    }

    pub fn demand(&self, layer: &Layer) -> Demand {
        let Self { workgroup, height, columns, splits, depth, matrices, .. } = *self;
        let (span, rows, passes) = (self.span(), self.rows(), self.passes(layer));
        let stages = layer.inputs.div_ceil(depth);
        let fetches = height.div_ceil(workgroup / depth);
        let weights = (4 * depth * span).div_ceil(workgroup);
        let reloads = if stages > 1 { passes * stages } else { 1 };
        let (sums, turns) = (rows * columns, depth.div_ceil(splits));
        let (multiply, operands, held) = if matrices {
            let fragments = (height * span * depth).div_ceil(8 * workgroup);
            (6 * fragments, 8 * fragments, 8 * sums)
        } else {
            let loads = turns * (rows + 4 * columns);
            (16 * turns * sums + loads, 4 * loads, 4 * sums + 4 * rows + 16 * columns)
        };
        let lines = height * (depth + 2) + (4 * depth * (span + 2)).max(4 * span * (depth + 2));
        let merging = usize::from(layer.tallies) * columns * self.bands() + 2 * splits * sums;
        let moved = height * (layer.inputs * layer.loads[0] + span * (1 + layer.loads[1]));
        Demand {
            groups: layer.rows.div_ceil(height * passes) * layer.outputs.div_ceil(span),
            workgroup,
            stash: 16 * self.stash(workgroup) + if matrices { 8 * lines } else { 0 },
            bytes: passes * moved * layer.column_bytes + reloads * 64 * depth * span,
            registers: 36
                + held
                + 4 * (fetches * layer.loads[0] + if stages > 1 { weights } else { 0 })
                + 13 * columns * usize::from(layer.tallies),
            instructions: passes * (stages * (multiply + 30 * fetches + 20) + 35 * sums)
                + 14 * weights * reloads
                + 6 * merging
                + 60,
            floats: passes * (stages * (operands + 4 * fetches * (1 + layer.loads[0])) + 8 * sums)
                + 8 * weights * reloads,
            waits: 1 + passes * (stages + layer.loads[1].min(1)).div_ceil(2) + stages / 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "pipeline", derive(serde::Serialize, serde::Deserialize))]
pub struct WeightTile {
    pub workgroup: usize,
    /// Along the inputs and along the outputs: threads, and the columns of each.
    pub lanes: [usize; 2],
    pub columns: [usize; 2],
    /// Rows staged at a time.
    pub step: usize,
    /// About how many workgroups share the layer.
    pub groups: usize,
    pub matrices: bool,
}

impl WeightTile {
    pub fn all(layer: &Layer) -> Vec<Self> {
        const GROUPS: [usize; 5] = [1, 128, 256, 512, 2048];
        let mut tiles = Vec::new();
        let spans = |count| even_tiles(count, &[4, 8, 16, 32]);
        for (workgroup, inputs, outputs, columns, turns, groups) in iproduct!(
            [128, 256],
            spans(layer.inputs),
            spans(layer.outputs),
            [[1, 1], [1, 2], [2, 2]],
            [4, 8, 16],
            GROUPS
        ) {
            let lanes = [inputs.div_ceil(columns[0]), outputs.div_ceil(columns[1])];
            let step = workgroup / (lanes[0] * lanes[1]) * turns;
            if step > 0 && columns[0] <= inputs && columns[1] <= outputs {
                tiles.push(Self { workgroup, lanes, columns, step, groups, matrices: false });
            }
        }
        let Some(Matrices { side, .. }) = layer.matrices else { return tiles };
        let spans = |count: usize| even_tiles(count.div_ceil(side / 4), &[2, 4, 6, 9]);
        for (workgroup, inputs, outputs, step, groups) in
            iproduct!([128, 256], spans(layer.inputs), spans(layer.outputs), [32, 64, 128], GROUPS)
        {
            let (lanes, columns) = ([inputs, outputs].map(|count| count * side / 4), [1, 1]);
            tiles.push(Self { workgroup, lanes, columns, step, groups, matrices: true });
        }
        tiles
    }

    pub fn spans(&self) -> [usize; 2] {
        [self.lanes[0] * self.columns[0], self.lanes[1] * self.columns[1]]
    }

    /// Threads that share the rows of one block.
    pub fn shares(&self) -> usize {
        if self.matrices { 1 } else { self.workgroup / (self.lanes[0] * self.lanes[1]) }
    }

    /// Workgroups for one slice.
    pub fn tiles(&self, layer: &Layer) -> usize {
        layer.inputs.div_ceil(self.spans()[0]) * layer.outputs.div_ceil(self.spans()[1])
    }

    pub fn slice_rows(&self, layer: &Layer) -> usize {
        let slices = (self.groups / self.tiles(layer)).max(1);
        layer.rows.div_ceil(slices).min(LONGEST_SUM * self.shares()).next_multiple_of(self.step)
    }

    /// Vec4s of the stash, in a workgroup that may be larger than the tile's own.
    pub fn stash(&self, workgroup: usize) -> usize {
        let [inputs, outputs] = self.spans();
        if self.matrices {
            4 * inputs * (outputs + 1)
        } else {
            (self.step * (inputs + outputs)).max(5 * workgroup)
        }
    }

    pub fn demand(&self, layer: &Layer) -> Demand {
        let Self { workgroup, columns, step, matrices, .. } = *self;
        let (spans, rows) = (self.spans(), self.slice_rows(layer));
        let (steps, slices) = (rows / step, layer.rows.div_ceil(rows));
        let fetches = spans.map(|span| step.div_ceil(workgroup / span));
        let loaded = fetches[0] * layer.loads[0] + fetches[1] * layer.loads[1];
        let (blocks, turns) = (columns[0] * columns[1], step / self.shares());
        let (multiply, operands, held) = if matrices {
            let sums = (16 * spans[0] * spans[1]).div_ceil(workgroup);
            (sums * step / 24, sums * step / 16, sums + 16)
        } else {
            let loads = turns * (columns[0] + columns[1]);
            (16 * turns * blocks + loads, 4 * loads, 16 * blocks + 16)
        };
        let moved = spans[0] * layer.loads[0].min(1) + spans[1] * layer.loads[1];
        // A slice is written here and read again by the merge.
        let written = 64 * spans[0] * spans[1] * if slices > 1 { 3 } else { 1 };
        Demand {
            groups: slices * self.tiles(layer),
            workgroup,
            stash: 16 * self.stash(workgroup)
                + if matrices { 8 * step * (spans[0] + spans[1] + 4) } else { 0 },
            bytes: rows * moved * layer.column_bytes + written,
            registers: 56 + held + 4 * loaded,
            instructions: steps * (multiply + 30 * (fetches[0] + fetches[1]) + 20)
                + blocks * (120 + 5 * self.shares())
                + 60,
            floats: steps * (operands + 4 * (loaded + fetches[0] + fetches[1])) + 48 * blocks,
            waits: 1 + (3 * steps).div_ceil(4) + if slices > 1 { 3 } else { 0 },
        }
    }
}
