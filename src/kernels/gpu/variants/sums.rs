//! Variants of the kernels that only stream a tensor: pooling and maps.

use itertools::iproduct;

use super::cost::Demand;
use super::window::lanes;

/// A tensor as these kernels see it.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    pub samples: usize,
    pub pixels: usize,
    pub columns: usize,
    /// Bytes moved for each pixel and column.
    pub bytes: usize,
}

/// The threads that share one sum; see `shaders/common/team.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "pipeline", derive(serde::Serialize, serde::Deserialize))]
pub struct Team {
    pub workgroup: usize,
    pub size: usize,
}

impl Team {
    /// Keeps a thread's f32 sum short.
    pub const LONGEST_SUM: usize = 4096;

    pub fn all(rows: usize) -> Vec<Self> {
        iproduct!([128, 256, 1024], (0..=10).map(|power| 1 << power))
            .map(|(workgroup, size)| Self { workgroup, size })
            .filter(|team| team.size <= team.workgroup.min(rows))
            .filter(|team| team.size >= rows.div_ceil(Self::LONGEST_SUM).min(256))
            .collect()
    }

    pub fn unroll(&self, rows: usize) -> usize {
        rows.div_ceil(self.size).min(8)
    }

    pub fn stash(&self) -> usize {
        if self.size > 1 { self.workgroup } else { 1 }
    }

    pub fn demand(&self, stream: &Stream) -> Demand {
        let (teams, turns) = (self.workgroup / self.size, stream.pixels.div_ceil(self.size));
        let scattered = (4 / teams).max(1);
        Demand {
            groups: (stream.samples * stream.columns).div_ceil(teams),
            workgroup: self.workgroup,
            stash: 16 * self.stash(),
            bytes: teams * stream.pixels * stream.bytes * scattered,
            registers: 56,
            instructions: 25 * turns + 40 * self.size.ilog2() as usize + 50,
            floats: turns * stream.bytes / 4,
            waits: 1 + turns.div_ceil(8),
        }
    }
}

/// The pixels that a thread of a map does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "pipeline", derive(serde::Serialize, serde::Deserialize))]
pub struct Run(pub usize);

impl Run {
    pub const WORKGROUP: usize = 256;

    pub fn all(pixels: usize) -> Vec<Self> {
        [1, 2, 4, 16, 64].into_iter().filter(|&run| run <= pixels).map(Self).collect()
    }

    pub fn demand(&self, stream: &Stream, tallies: bool) -> Demand {
        let lanes = lanes(stream.columns, 4);
        let bands = Self::WORKGROUP / lanes;
        let rows = stream.samples * stream.pixels.div_ceil(self.0);
        let groups = rows.div_ceil(bands) * stream.columns / lanes;
        Demand {
            groups,
            workgroup: lanes * bands,
            stash: 0,
            bytes: lanes * (bands * self.0 * stream.bytes + if tallies { 512 } else { 0 }),
            registers: 48 + 8 * self.0.min(4),
            instructions: 45 * self.0 + 80 + if tallies { 4 * bands } else { 0 },
            floats: self.0 * stream.bytes / 4 + 20,
            waits: 1 + self.0.div_ceil(4),
        }
    }
}
