//! The colour scales in which instruments and plotting libraries draw counts.

use serde::{Deserialize, Serialize};

/// A scale of colours for counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum ColourMap {
    /// From the background to its opposite.
    #[serde(alias = "gray")]
    #[cfg_attr(feature = "cli", value(alias = "gray"))]
    Grey,
    /// Dark blue, cyan, yellow, dark red.
    Jet,
    /// Black, red, yellow, white.
    Hot,
    /// Like jet, but smoother.
    Turbo,
    /// Purple, green, yellow.
    Viridis,
    /// Blue, pink, yellow.
    Plasma,
    /// Black, purple, orange, yellow.
    Inferno,
    /// Black, purple, pink, white.
    Magma,
}

impl ColourMap {
    /// The colour at `position`, 0 to 1.
    pub(super) fn colour(self, position: f64) -> [u8; 3] {
        let rise = |from: f64, to: f64| ((position - from) / (to - from)).clamp(0.0, 1.0);
        let bytes = |channels: [f64; 3]| channels.map(|channel| (255.0 * channel).round() as u8);
        let gradient = match self {
            Self::Grey => return bytes([position; 3]),
            Self::Jet => {
                let peak = |at: f64| (1.5 - 4.0 * (position - at).abs()).clamp(0.0, 1.0);
                return bytes([0.75, 0.5, 0.25].map(peak));
            }
            Self::Hot => return bytes([rise(0.0, 0.375), rise(0.375, 0.75), rise(0.75, 1.0)]),
            Self::Turbo => colorous::TURBO,
            Self::Viridis => colorous::VIRIDIS,
            Self::Plasma => colorous::PLASMA,
            Self::Inferno => colorous::INFERNO,
            Self::Magma => colorous::MAGMA,
        };
        gradient.eval_continuous(position).as_array()
    }
}
