//! The figures of the paper's Table 1.

use serde::Serialize;

use super::Recording;

/// Over a sequence's or a pulse list's levels, a pattern's counts or a picture's ink.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Statistics {
    /// Over all cells, or all pulses.
    pub mean: f64,
    /// The largest value.
    pub max: f64,
    /// The standard deviation.
    pub std: f64,
}

impl Statistics {
    /// Those of one recording.
    pub fn of(recording: &Recording) -> Self {
        match recording {
            Recording::Sequence(sequence) => Self::of_bytes(&sequence.levels),
            Recording::Picture(picture) => Self::of_bytes(picture.ink()),
            Recording::Pulses(pulses) => {
                Self::of_bytes(&pulses.list.iter().map(|pulse| pulse.level).collect::<Vec<_>>())
            }
            Recording::Pattern(pattern) => {
                let counts = || pattern.counts.iter().map(|&count| f64::from(count));
                let sums = [counts().sum(), counts().map(|count| count * count).sum()];
                Self::new(pattern.counts.len(), sums, counts().fold(0.0, f64::max))
            }
        }
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        // A block's squares fit 32 bits, which the compiler sums many at a time.
        let sum = |of: fn(u32) -> u32| {
            let block = |block: &[u8]| block.iter().map(|&byte| of(byte.into())).sum::<u32>();
            bytes.chunks(1 << 16).map(block).map(f64::from).sum()
        };
        let max = bytes.iter().copied().fold(0, u8::max);
        Self::new(bytes.len(), [sum(|value| value), sum(|value| value * value)], max.into())
    }

    fn new(count: usize, sums: [f64; 2], max: f64) -> Self {
        let [mean, square] = sums.map(|sum| sum / count.max(1) as f64);
        Self { mean, max, std: (square - mean * mean).max(0.0).sqrt() }
    }
}
