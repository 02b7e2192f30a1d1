//! Tiles of the depthwise kernels.

use itertools::iproduct;

use crate::kernels::gpu::planner::cost::Demand;
use crate::kernels::graph::{Shape, Window};

/// A depthwise layer as a kernel sees it.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseSizes {
    pub samples: usize,
    pub input: Shape,
    pub output: Shape,
    pub window: Window,
    pub backward: bool,
    pub stats: bool,
    /// Bytes of a stored number.
    pub bytes: usize,
    /// The most bytes of partial sums.
    pub room: usize,
}

impl DepthwiseSizes {
    /// The extent that tiles cover, and that of the map under their patches.
    pub fn extents(&self) -> [[usize; 2]; 2] {
        let [input, output] = [self.input, self.output].map(|shape| [shape.height, shape.width]);
        if self.backward { [input, output] } else { [output, input] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DepthwiseTile {
    pub workgroup: usize,
    /// Channels of a thread. Fewer leave registers for a larger tile.
    pub channels: usize,
    pub tile: [usize; 2],
    /// The fewest tiles that a thread makes.
    pub each: usize,
}

impl DepthwiseTile {
    pub fn all(layer: &DepthwiseSizes) -> Vec<Self> {
        let multiple = if layer.backward { layer.window.stride } else { 1 };
        let sides = |extent: usize| {
            let mut sides = Vec::from([1, 2, 4, 8].map(|side| extent.min(side)));
            sides.iter_mut().for_each(|side| *side = side.next_multiple_of(multiple));
            sides.dedup();
            sides
        };
        let [height, width] = layer.extents()[0];
        let eaches: &[usize] = if layer.backward || layer.stats { &[1, 2, 4] } else { &[1] };
        iproduct!([128, 256], [1, 2, 4], sides(height), sides(width), eaches)
            .filter(|&(_, channels, height, width, _)| {
                channels * layer.bytes >= 4
                    && channels * height * width <= 64
                    && height * width <= 32
            })
            .map(|(workgroup, channels, height, width, &each)| Self {
                workgroup,
                channels,
                tile: [height, width],
                each,
            })
            .collect()
    }

    /// Tiles down and across a sample.
    pub fn tiles(&self, layer: &DepthwiseSizes) -> [usize; 2] {
        [0, 1].map(|axis| layer.extents()[0][axis].div_ceil(self.tile[axis]))
    }

    /// For each axis that one tile spans, the extent under its patch; see `window.wgsl`.
    pub fn known(&self, layer: &DepthwiseSizes) -> [usize; 2] {
        [0, 1].map(|axis| if self.tiles(layer)[axis] == 1 { layer.extents()[1][axis] } else { 0 })
    }

    /// What lies in the map from the last tile's corner on: of the tiled map, and of the one under it.
    pub fn inside(&self, layer: &DepthwiseSizes) -> [[usize; 2]; 2] {
        let corner = |axis: usize| (self.tiles(layer)[axis] - 1) * self.tile[axis];
        let ([own, under], stride) = (layer.extents(), layer.window.stride);
        let below = |at: usize| if layer.backward { at / stride } else { at * stride };
        [
            [0, 1].map(|axis| own[axis] - corner(axis)),
            [0, 1].map(|axis| under[axis] - below(corner(axis))),
        ]
    }

    /// A workgroup's threads across and down.
    pub fn block(&self, layer: &DepthwiseSizes) -> [usize; 2] {
        let threads_x = threads_x(layer.output.channels / self.channels, self.channels);
        [threads_x, self.workgroup / threads_x]
    }

    /// Blocks of rows in the grid. Each leaves its partial statistics and a split-K partial.
    pub fn slots(&self, layer: &DepthwiseSizes) -> usize {
        let ([threads_x, threads_y], [down, across]) = (self.block(layer), self.tiles(layer));
        let blocks = layer.output.channels / self.channels / threads_x;
        let most = if layer.backward { 2048 } else { 8192_usize }.div_ceil(blocks);
        let slot = 4 * (layer.window.size.pow(2) + 3) * layer.output.channels;
        let most = most.min(layer.room / slot).max(1);
        let rounds = (down * across * layer.samples).div_ceil(threads_y);
        rounds.div_ceil(self.each.max(rounds.div_ceil(most)).min(512))
    }

    /// Vec4s of workgroup memory.
    pub fn workgroup_memory(&self, layer: &DepthwiseSizes) -> usize {
        let each = if layer.backward { layer.window.size } else { 3 * usize::from(layer.stats) };
        (each * self.workgroup).max(1)
    }

    pub fn demand(&self, layer: &DepthwiseSizes) -> Demand {
        let (Window { size, stride }, channels) = (layer.window, self.channels);
        let ([threads_x, threads_y], [down, across]) = (self.block(layer), self.tiles(layer));
        let (slots, known, pixels) =
            (self.slots(layer), self.known(layer), self.tile[0] * self.tile[1]);
        let turns = (down * across * layer.samples).div_ceil(slots * threads_y);
        let side = |axis: usize| match (known[axis], layer.backward) {
            (0, true) => (self.tile[axis] + size - 1) / stride,
            (0, false) => (self.tile[axis] - 1) * stride + size,
            (known, _) => known,
        };
        let (patch, taps, both) = (side(0) * side(1), size * size, 1 + usize::from(layer.backward));
        let products =
            if layer.backward { 2 * pixels * taps / stride.pow(2) } else { pixels * taps };
        let loads = both * (patch + pixels);
        let merged = if layer.backward { taps } else { 0 } + 3 * usize::from(layer.stats);
        let own = if layer.backward { 2 * pixels } else { pixels };
        Demand {
            groups: slots * layer.output.channels / channels / threads_x,
            workgroup: threads_x * threads_y,
            workgroup_memory: 4 * channels * self.workgroup_memory(layer),
            // Narrow loads keep fewer bytes in flight, and so count for more.
            bytes: threads_x * (channels + 4) / 2
                * (turns * threads_y * (own + both * patch / 2) * layer.bytes)
                + threads_x * channels * 12 * merged,
            registers: 32 + channels * (both * (taps + 6) + own + pixels / 2 + patch.min(12)),
            instructions: turns * (channels * (products + 4 * patch + 8 * own) + 8 * loads + 40)
                + merged * (2 * channels + 4 + threads_y / 2)
                + 3 * taps
                + 50,
            // A narrow load costs as much as a wide one.
            floats: 4 * (turns * loads + taps + 2 * merged),
            waits: 1 + turns * (loads * channels).div_ceil(64),
        }
    }
}

/// Threads across a workgroup: a divisor of the vec4s that covers whole 32-byte sectors, if
/// any does.
pub fn threads_x(vec4s: usize, channels: usize) -> usize {
    if vec4s * channels <= 96 {
        return vec4s;
    }
    let divisors = (1..=32).filter(|&threads_x| vec4s.is_multiple_of(threads_x));
    divisors
        .max_by_key(|threads_x| ((threads_x * channels).is_multiple_of(8), *threads_x))
        .unwrap_or(1)
}
