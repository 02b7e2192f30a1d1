//! Variants of `sum.wgsl`.

use itertools::iproduct;

use crate::kernels::gpu::planner::cost::Demand;

/// A tensor as the kernels that only stream it see it: pooling and maps.
#[derive(Clone, Copy, Debug)]
pub struct StreamSizes {
    pub samples: usize,
    pub pixels: usize,
    pub vec4s: usize,
    /// Bytes moved for each pixel and vec4.
    pub bytes: usize,
}

/// The threads that share one sum; see `shaders/common/reduce.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReductionGroup {
    pub workgroup: usize,
    pub size: usize,
}

impl ReductionGroup {
    /// Keeps a thread's f32 sum short.
    pub const LONGEST_SUM: usize = 4096;

    pub fn all(rows: usize) -> Vec<Self> {
        iproduct!([128, 256, 1024], (0..=10).map(|power| 1 << power))
            .map(|(workgroup, size)| Self { workgroup, size })
            .filter(|reduction| reduction.size <= reduction.workgroup.min(rows))
            .filter(|reduction| reduction.size >= rows.div_ceil(Self::LONGEST_SUM).min(256))
            .collect()
    }

    pub fn unroll(&self, rows: usize) -> usize {
        rows.div_ceil(self.size).min(8)
    }

    pub fn workgroup_memory(&self) -> usize {
        if self.size > 1 { self.workgroup } else { 1 }
    }

    pub fn demand(&self, stream: &StreamSizes) -> Demand {
        let (reductions, turns) = (self.workgroup / self.size, stream.pixels.div_ceil(self.size));
        let scattered = (4 / reductions).max(1);
        Demand {
            groups: (stream.samples * stream.vec4s).div_ceil(reductions),
            workgroup: self.workgroup,
            workgroup_memory: 16 * self.workgroup_memory(),
            bytes: reductions * stream.pixels * stream.bytes * scattered,
            registers: 56,
            instructions: 25 * turns + 40 * self.size.ilog2() as usize + 50,
            floats: turns * stream.bytes / 4,
            waits: 1 + turns.div_ceil(8),
        }
    }
}
