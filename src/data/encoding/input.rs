//! The forms in which a recording reaches the network.

use serde::{Deserialize, Serialize};

use crate::kernels::Shape;

/// What a network takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Input {
    /// A sequence's levels, packed as bytes.
    Raw {
        /// Power cycles.
        cycles: usize,
        /// Phase bins.
        phases: usize,
    },
    /// Amplitude by phase, alike for every kind of recording: which cells are occupied, and how
    /// they rank.
    Ranks {
        /// Amplitude bins.
        height: usize,
        /// Phase bins.
        width: usize,
    },
    /// Amplitude by phase: pulses a minute, or a picture's ink.
    Pattern {
        /// Amplitude bins.
        height: usize,
        /// Phase bins.
        width: usize,
    },
    /// A frozen backbone's output, computed once.
    #[serde(skip)]
    Features(usize),
}

impl Input {
    pub(crate) fn shape(self) -> Shape {
        match self {
            Self::Raw { cycles, phases } => Shape::bytes(cycles * phases),
            Self::Ranks { height, width } | Self::Pattern { height, width } => {
                Shape::new(height, width, 1)
            }
            Self::Features(len) => Shape::vector(len),
        }
    }

    /// Whether it is amplitude by phase.
    pub(crate) fn is_prpd(self) -> bool {
        matches!(self, Self::Ranks { .. } | Self::Pattern { .. })
    }

    /// The values that the network sees.
    pub(crate) fn cells(self) -> usize {
        match self {
            Self::Raw { cycles: rows, phases: columns }
            | Self::Ranks { height: rows, width: columns }
            | Self::Pattern { height: rows, width: columns } => rows.saturating_mul(columns),
            Self::Features(len) => len,
        }
    }

    /// Fixed, so that a recording's answer does not depend on what it is passed with. Small
    /// inputs need large batches to fill a GPU, or to repay each core's reading of the weights.
    pub(crate) fn inference_batch(self) -> usize {
        ((1 << 20) / self.cells()).clamp(8, 256)
    }

    /// The columns over which a phase shift turns.
    pub(crate) fn phases(self) -> usize {
        match self {
            Self::Raw { phases, .. }
            | Self::Ranks { width: phases, .. }
            | Self::Pattern { width: phases, .. } => phases,
            Self::Features(_) => 1,
        }
    }
}
