//! Tiles of `block.wgsl`.

use itertools::iproduct;

use super::fusion::FusedBlock;
use crate::kernels::gpu::planner::cost::{Demand, even_tile};
use crate::kernels::graph::{Graph, Window};

/// A block as its kernel sees it. Widths are in vec4s of four channels.
#[derive(Clone, Copy, Debug)]
pub struct BlockSizes {
    pub samples: usize,
    /// Of the input; none for the stem.
    pub depth: Option<usize>,
    pub vec4s: usize,
    /// Of the projection, if the kernel does it.
    pub outputs: Option<usize>,
    pub window: Window,
    /// The extents of the depthwise convolution's input and output.
    pub wide: [usize; 2],
    pub filtered: [usize; 2],
    pub vec4_bytes: usize,
}

impl BlockSizes {
    pub fn of(
        graph: &Graph,
        block: &FusedBlock,
        project: bool,
        samples: usize,
        bytes: usize,
    ) -> Self {
        let [wide, filtered] = [block.expand, block.filter].map(|it| graph.shape(it.store.output));
        let outputs = block.project.filter(|_| project).map(|it| graph.shape(it.store.output));
        Self {
            samples,
            depth: (!block.stem).then(|| graph.shape(block.input).channels / 4),
            vec4s: wide.channels / 4,
            outputs: outputs.map(|shape| shape.channels / 4),
            window: block.window,
            wide: [wide.height, wide.width],
            filtered: [filtered.height, filtered.width],
            vec4_bytes: 4 * bytes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockTile {
    pub workgroup: usize,
    /// Output pixels of a workgroup, and of a thread in the depthwise convolution.
    pub area: [usize; 2],
    pub tile: [usize; 2],
    /// Wide vec4s that a workgroup holds at a time, and that a thread expands.
    pub chunk: usize,
    pub vec4s: usize,
    /// For chips with few registers: a thread holds one row of taps at a time, and expands half as
    /// many pixels.
    pub by_rows: bool,
}

impl BlockTile {
    pub fn all(sizes: &BlockSizes) -> Vec<Self> {
        let sides = |extent: usize| {
            let mut sides = Vec::from([2, 4, 8, 16, 32].map(|most| even_tile(extent, most)));
            sides.dedup();
            sides
        };
        let chunks = (sizes.vec4s.min(3)..=24).filter(|&chunk| sizes.vec4s.is_multiple_of(chunk));
        let tiles = [[1, 2], [2, 2], [1, 4], [2, 4], [4, 4]];
        let [down, across] = sizes.filtered.map(sides);
        iproduct!([128, 256], down, across, tiles, chunks, [1, 2], [false, true])
            .filter(|&(workgroup, _, _, _, chunk, vec4s, _)| {
                chunk.is_multiple_of(vec4s) && sizes.outputs.is_none_or(|n| n <= workgroup)
            })
            .map(|(workgroup, height, width, tile, chunk, vec4s, by_rows)| {
                let area = [height.next_multiple_of(tile[0]), width.next_multiple_of(tile[1])];
                Self { workgroup, area, tile, chunk, vec4s, by_rows }
            })
            .collect()
    }

    /// Areas down and across a sample.
    pub fn areas(&self, sizes: &BlockSizes) -> [usize; 2] {
        [0, 1].map(|axis| sizes.filtered[axis].div_ceil(self.area[axis]))
    }

    /// For each axis that one area spans, the input's extent; otherwise 0.
    pub fn spanned(&self, sizes: &BlockSizes) -> [usize; 2] {
        [0, 1].map(|axis| if self.areas(sizes)[axis] == 1 { sizes.wide[axis] } else { 0 })
    }

    /// The same, where one thread's tile spans the axis.
    pub fn known(&self, sizes: &BlockSizes) -> [usize; 2] {
        [0, 1].map(|axis| {
            self.spanned(sizes)[axis]
                * usize::from(self.area[axis] == self.tile[axis] && !self.by_rows)
        })
    }

    /// The inputs under `outputs`, or those of them that `extents` shows to be no padding.
    fn under(sizes: &BlockSizes, outputs: [usize; 2], extents: [usize; 2]) -> usize {
        let Window { size, stride } = sizes.window;
        let side = |axis: usize| match extents[axis] {
            0 => (outputs[axis] - 1) * stride + size,
            extent => extent,
        };
        side(0) * side(1)
    }

    /// The pixels that a thread expands at a time, and how often it does.
    pub fn expansion(&self, sizes: &BlockSizes) -> [usize; 2] {
        let threads_y = self.workgroup / (self.chunk / self.vec4s);
        let each = Self::under(sizes, self.area, self.spanned(sizes)).div_ceil(threads_y);
        let most = if sizes.depth.is_some() { 8 } else { 2 };
        let rows = even_tile(each, if self.by_rows { most / 2 } else { most });
        [rows, each.div_ceil(rows)]
    }

    /// Vec4s of workgroup memory.
    pub fn workgroup_memory(&self, sizes: &BlockSizes) -> usize {
        let filtered = sizes.outputs.map_or(0, |_| self.area[0] * self.area[1] * (self.chunk | 1));
        (Self::under(sizes, self.area, [0, 0]) * self.chunk + filtered).max(self.workgroup)
    }

    pub fn demand(&self, sizes: &BlockSizes) -> Demand {
        let Self { workgroup, chunk, vec4s, .. } = *self;
        let ([rows, rounds], [down, across]) = (self.expansion(sizes), self.areas(sizes));
        let (area, pixels) = (self.area[0] * self.area[1], self.tile[0] * self.tile[1]);
        let (taps, patch) =
            (sizes.window.size.pow(2), Self::under(sizes, self.tile, self.known(sizes)));
        let Window { size, stride } = sizes.window;
        let line = (self.tile[1] - 1) * stride + size;
        let (patch, held) = if self.by_rows {
            (size * self.tile[0] * line, size + self.tile[0] * line)
        } else {
            (patch, taps + line)
        };
        let slides = (area / pixels).div_ceil(workgroup / chunk);
        let (products, loads) = match sizes.depth {
            Some(depth) => (16 * depth * rows * vec4s, depth * (rows + 4 * vec4s)),
            None => (rows * (36 * vec4s + 40), 4 * rows + 9 * vec4s),
        };
        let projected = sizes.outputs.map_or(0, |outputs| area.div_ceil(workgroup / outputs));
        let projecting = if projected > 0 { chunk * (projected + 4) } else { 0 };
        let all = sizes.vec4s / chunk;
        let (chunks, groups) = if projected > 0 { (all, 1) } else { (1, all) };
        let read = Self::under(sizes, self.area, self.spanned(sizes)) * sizes.depth.unwrap_or(1);
        let weights = 16 * (4 * sizes.depth.unwrap_or(2) + taps) * chunk * chunks;
        Demand {
            groups: sizes.samples * down * across * groups,
            workgroup,
            workgroup_memory: 16 * self.workgroup_memory(sizes),
            bytes: (read + 2 * area * sizes.outputs.unwrap_or(chunk)) * sizes.vec4_bytes
                + weights / 4,
            registers: 40
                + 4 * projected
                + (rows * (4 * vec4s + 7) + 24 * vec4s).max(4 * (pixels + held)),
            instructions: 100
                + 30 * projected
                + chunks
                    * (rounds * (products + 3 * loads + rows * (20 + 16 * vec4s))
                        + slides * (pixels * (4 * taps + 22) + patch + 3 * taps + 40)
                        + 16 * chunk * projected
                        + 2 * projecting
                        + 40 * vec4s),
            floats: 4
                * chunks
                * (rounds * (loads + rows * vec4s) + slides * (patch + taps + pixels) + projecting),
            waits: 1 + chunks * (rounds * sizes.depth.map_or(1, |depth| depth.div_ceil(4)) + 1),
        }
    }
}
