//! Tiles of `map.wgsl`.

use crate::kernels::gpu::depthwise::tiles::threads_x;
use crate::kernels::gpu::planner::cost::Demand;
use crate::kernels::gpu::reduce::tiles::StreamSizes;

/// The pixels that a thread of a map does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MapTile(pub usize);

impl MapTile {
    pub const WORKGROUP: usize = 256;

    pub fn all(pixels: usize) -> Vec<Self> {
        [1, 2, 4, 16, 64].into_iter().filter(|&run| run <= pixels).map(Self).collect()
    }

    pub fn demand(&self, stream: &StreamSizes, stats: bool) -> Demand {
        let threads_x = threads_x(stream.vec4s, 4);
        let threads_y = Self::WORKGROUP / threads_x;
        let rows = stream.samples * stream.pixels.div_ceil(self.0);
        let groups = rows.div_ceil(threads_y) * stream.vec4s / threads_x;
        Demand {
            groups,
            workgroup: threads_x * threads_y,
            workgroup_memory: 0,
            bytes: threads_x * (threads_y * self.0 * stream.bytes + if stats { 512 } else { 0 }),
            registers: 48 + 8 * self.0.min(4),
            instructions: 45 * self.0 + 80 + if stats { 4 * threads_y } else { 0 },
            floats: self.0 * stream.bytes / 4 + 20,
            waits: 1 + self.0.div_ceil(4),
        }
    }
}
