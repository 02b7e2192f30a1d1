//! Tiles of the pointwise kernels in `shaders/tiled/`.

use itertools::iproduct;

use crate::kernels::gpu::planner::cost::{Demand, even_tiles};
use crate::kernels::gpu::target::Matrices;

/// Workgroups beyond which each makes several tiles, and so they leave fewer partial statistics.
const MATMUL_GROUPS: usize = 4096;
/// Keeps a thread's f32 sums short, and its loop far below the budget.
const LONGEST_SUM: usize = 4096;

/// A pointwise layer as a kernel sees it. Widths are in vec4s of four channels.
#[derive(Clone, Copy, Debug)]
pub struct MatmulSizes {
    pub rows: usize,
    pub inputs: usize,
    pub outputs: usize,
    /// Bytes of a stored vec4.
    pub vec4_bytes: usize,
    /// How many tensors are loaded for an input, and for an output or its gradient.
    pub loads: [usize; 2],
    pub stats: bool,
    /// The device's, if the layer may use them.
    pub matrices: Option<Matrices>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatmulTile {
    pub workgroup: usize,
    /// Rows of a workgroup's tile.
    pub height: usize,
    pub threads_x: usize,
    /// Vec4s of a thread.
    pub vec4s: usize,
    pub splits: usize,
    pub depth: usize,
    pub matrices: bool,
}

impl MatmulTile {
    pub fn all(layer: &MatmulSizes) -> Vec<Self> {
        let mut tiles = Vec::new();
        for (workgroup, span, vec4s, rows, splits, depth) in iproduct!(
            [128, 256],
            even_tiles(layer.outputs, &[4, 8, 16, 32]),
            [1, 2],
            [1, 2, 4, 8],
            [1, 4, 16],
            even_tiles(layer.inputs, &[2, 4, 8, 16, 32, 64])
        ) {
            let threads_x = span.div_ceil(vec4s);
            let height = workgroup / (threads_x * splits) * rows;
            if height > 0 && depth >= splits && vec4s <= span {
                let matrices = false;
                tiles.push(Self { workgroup, height, threads_x, vec4s, splits, depth, matrices });
            }
        }
        let Some(Matrices { side, .. }) = layer.matrices else { return tiles };
        let whole = |count: usize, mosts: &[usize]| {
            let fragments = even_tiles(count.div_ceil(side / 4), mosts);
            fragments.into_iter().map(move |fragments| fragments * side / 4).collect::<Vec<_>>()
        };
        for (workgroup, height, threads_x, depth) in iproduct!(
            [128, 256],
            [32, 64, 128, 256],
            whole(layer.outputs, &[2, 4, 6, 9]),
            whole(layer.inputs, &[2, 3, 6])
        ) {
            let (vec4s, splits) = (1, 1);
            tiles.push(Self { workgroup, height, threads_x, vec4s, splits, depth, matrices: true });
        }
        tiles
    }

    pub fn span(&self) -> usize {
        self.threads_x * self.vec4s
    }

    pub fn threads_y(&self) -> usize {
        (self.workgroup / (self.threads_x * self.splits)).min(self.height)
    }

    /// Of a thread.
    pub fn rows(&self) -> usize {
        self.height.div_ceil(self.threads_y())
    }

    /// The tiles that a workgroup makes.
    pub fn passes(&self, layer: &MatmulSizes) -> usize {
        let tiles = layer.rows.div_ceil(self.height);
        (tiles * layer.outputs.div_ceil(self.span())).div_ceil(MATMUL_GROUPS).min(64)
    }

    /// Vec4s of workgroup memory, in a workgroup that may be larger than the tile's own.
    pub fn workgroup_memory(&self, workgroup: usize) -> usize {
        let split = if self.splits > 1 { self.rows() * self.vec4s * workgroup } else { 0 };
        let tiled = if self.matrices {
            self.height * (self.span() + 1)
        } else {
            self.depth * (4 * self.span() + 1) + split.max(self.height * (self.depth | 1))
        };
        tiled.max(3 * workgroup)
    }

    pub fn demand(&self, layer: &MatmulSizes) -> Demand {
        let Self { workgroup, height, vec4s, splits, depth, matrices, .. } = *self;
        let (span, rows, passes) = (self.span(), self.rows(), self.passes(layer));
        let stages = layer.inputs.div_ceil(depth);
        let fetches = height.div_ceil(workgroup / depth);
        let weights = (4 * depth * span).div_ceil(workgroup);
        let reloads = if stages > 1 { passes * stages } else { 1 };
        let (sums, turns) = (rows * vec4s, depth.div_ceil(splits));
        let (multiply, operands, held) = if matrices {
            let fragments = (height * span * depth).div_ceil(8 * workgroup);
            (6 * fragments, 8 * fragments, 8 * sums)
        } else {
            let loads = turns * (rows + 4 * vec4s);
            // Compilers load some turns ahead, and a second tensor brings more coefficients.
            let ahead = turns.min(8) + 8 * (layer.loads[0] - 1);
            (16 * turns * sums + loads, 4 * loads, 4 * sums + 4 * rows + 16 * vec4s + ahead)
        };
        let lines = height * (depth + 2) + (4 * depth * (span + 2)).max(4 * span * (depth + 2));
        let merging = usize::from(layer.stats) * vec4s * self.threads_y() + 2 * splits * sums;
        let moved = height * (layer.inputs * layer.loads[0] + span * (1 + layer.loads[1]));
        Demand {
            groups: layer.rows.div_ceil(height * passes) * layer.outputs.div_ceil(span),
            workgroup,
            workgroup_memory: 16 * self.workgroup_memory(workgroup)
                + if matrices { 8 * lines } else { 0 },
            bytes: passes * moved * layer.vec4_bytes + reloads * 64 * depth * span,
            registers: 36
                + held
                + 4 * (fetches * layer.loads[0] + if stages > 1 { weights } else { 0 })
                + 13 * vec4s * usize::from(layer.stats),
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
pub struct WeightTile {
    pub workgroup: usize,
    /// Along the inputs and along the outputs: threads, and the vec4s of each.
    pub threads: [usize; 2],
    pub vec4s: [usize; 2],
    /// Rows staged at a time.
    pub step: usize,
    /// About how many workgroups share the layer.
    pub groups: usize,
    pub matrices: bool,
}

impl WeightTile {
    pub fn all(layer: &MatmulSizes) -> Vec<Self> {
        const GROUPS: [usize; 5] = [1, 128, 256, 512, 2048];
        let mut tiles = Vec::new();
        let spans = |count| even_tiles(count, &[4, 8, 16, 32]);
        for (workgroup, inputs, outputs, vec4s, turns, groups) in iproduct!(
            [128, 256],
            spans(layer.inputs),
            spans(layer.outputs),
            [[1, 1], [1, 2], [2, 2]],
            [4, 8, 16],
            GROUPS
        ) {
            let threads = [inputs.div_ceil(vec4s[0]), outputs.div_ceil(vec4s[1])];
            let step = workgroup / (threads[0] * threads[1]) * turns;
            if step > 0 && vec4s[0] <= inputs && vec4s[1] <= outputs {
                tiles.push(Self { workgroup, threads, vec4s, step, groups, matrices: false });
            }
        }
        let Some(Matrices { side, .. }) = layer.matrices else { return tiles };
        let spans = |count: usize| even_tiles(count.div_ceil(side / 4), &[2, 4, 6, 9]);
        for (workgroup, inputs, outputs, step, groups) in
            iproduct!([128, 256], spans(layer.inputs), spans(layer.outputs), [32, 64, 128], GROUPS)
        {
            let (threads, vec4s) = ([inputs, outputs].map(|count| count * side / 4), [1, 1]);
            tiles.push(Self { workgroup, threads, vec4s, step, groups, matrices: true });
        }
        tiles
    }

    pub fn spans(&self) -> [usize; 2] {
        [self.threads[0] * self.vec4s[0], self.threads[1] * self.vec4s[1]]
    }

    /// Threads that share the rows of one block.
    pub fn shares(&self) -> usize {
        if self.matrices { 1 } else { self.workgroup / (self.threads[0] * self.threads[1]) }
    }

    /// Workgroups for one split of the rows.
    pub fn tiles(&self, layer: &MatmulSizes) -> usize {
        layer.inputs.div_ceil(self.spans()[0]) * layer.outputs.div_ceil(self.spans()[1])
    }

    pub fn split_rows(&self, layer: &MatmulSizes) -> usize {
        let k_splits = (self.groups / self.tiles(layer)).max(1);
        layer.rows.div_ceil(k_splits).min(LONGEST_SUM * self.shares()).next_multiple_of(self.step)
    }

    /// Vec4s of workgroup memory, in a workgroup that may be larger than the tile's own.
    pub fn workgroup_memory(&self, workgroup: usize) -> usize {
        let [inputs, outputs] = self.spans();
        if self.matrices {
            4 * inputs * (outputs + 1)
        } else {
            (self.step * (inputs + outputs)).max(5 * workgroup)
        }
    }

    pub fn demand(&self, layer: &MatmulSizes) -> Demand {
        let Self { workgroup, vec4s, step, matrices, .. } = *self;
        let (spans, rows) = (self.spans(), self.split_rows(layer));
        let (steps, k_splits) = (rows / step, layer.rows.div_ceil(rows));
        let fetches = spans.map(|span| step.div_ceil(workgroup / span));
        let loaded = fetches[0] * layer.loads[0] + fetches[1] * layer.loads[1];
        let (blocks, turns) = (vec4s[0] * vec4s[1], step / self.shares());
        let (multiply, operands, held) = if matrices {
            let sums = (16 * spans[0] * spans[1]).div_ceil(workgroup);
            (sums * step / 24, sums * step / 16, sums + 16)
        } else {
            let loads = turns * (vec4s[0] + vec4s[1]);
            (16 * turns * blocks + loads, 4 * loads, 16 * blocks + 16)
        };
        let moved = spans[0] * layer.loads[0].min(1) + spans[1] * layer.loads[1];
        // A split-K partial is written here and read again by the merge.
        let written = 64 * spans[0] * spans[1] * if k_splits > 1 { 3 } else { 1 };
        Demand {
            groups: k_splits * self.tiles(layer),
            workgroup,
            workgroup_memory: 16 * self.workgroup_memory(workgroup)
                + if matrices { 8 * step * (spans[0] + spans[1] + 4) } else { 0 },
            bytes: rows * moved * layer.vec4_bytes + written,
            registers: 56 + held + 4 * loaded,
            instructions: steps * (multiply + 30 * (fetches[0] + fetches[1]) + 20)
                + blocks * (120 + 5 * self.shares())
                + 60,
            floats: steps * (operands + 4 * (loaded + fetches[0] + fetches[1])) + 48 * blocks,
            waits: 1 + (3 * steps).div_ceil(4) + if k_splits > 1 { 3 } else { 0 },
        }
    }
}
