//! A measurement in memory, whatever file it came from.

use std::borrow::Cow;
use std::fmt;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use super::{Pattern, Picture, Pulses, Scale, Sequence};
use crate::kernels::count_levels;

/// One measurement.
#[derive(Clone, Debug, PartialEq)]
pub enum Recording {
    /// PRPS.
    Sequence(Sequence),
    /// PRPD counts.
    Pattern(Pattern),
    /// Single discharges.
    Pulses(Pulses),
    /// A PRPD plot.
    Picture(Picture),
}

/// The variants of [`Recording`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// PRPS.
    Sequence,
    /// PRPD counts.
    Pattern,
    /// Single discharges.
    Pulses,
    /// A PRPD plot.
    Picture,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Sequence => "sequence",
            Self::Pattern => "pattern",
            Self::Pulses => "pulse list",
            Self::Picture => "picture",
        })
    }
}

/// A recording, and how it was read.
#[derive(Clone, Debug)]
pub struct Reading {
    /// What the file holds.
    pub recording: Recording,
    /// The name of the file's format.
    pub format: &'static str,
    /// Absent where an amplitude axis is taken as the full range, whatever that is.
    pub scale: Option<Scale>,
    /// Each choice that the reader made.
    pub notes: Vec<String>,
    /// A table that only the stated `kind` tells from a table of the other kind.
    pub ambiguous: bool,
    /// The power cycles that it covers, if the file or the options give them. Absent where a
    /// minute is only assumed.
    pub cycles: Option<usize>,
    /// The mains frequency, if the file or the options give it.
    pub mains_hz: Option<f64>,
    /// Whether its phase follows the voltage, if the file tells.
    pub synchronised: Option<bool>,
    /// When it was recorded, if the file tells: `YYYY-MM-DD` or `YYYY-MM-DDTHH:MM:SS`.
    pub date: Option<String>,
}

impl Reading {
    pub(super) fn new(recording: Recording, scale: Option<Scale>, notes: Vec<String>) -> Self {
        let cycles = if let Recording::Sequence(sequence) = &recording {
            Some(sequence.cycles)
        } else {
            None
        };
        let (mains_hz, synchronised, date) = (None, None, None);
        Self {
            recording,
            format: "",
            scale,
            notes,
            ambiguous: false,
            cycles,
            mains_hz,
            synchronised,
            date,
        }
    }
}

impl Recording {
    /// Which variant it is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Sequence(_) => Kind::Sequence,
            Self::Pattern(_) => Kind::Pattern,
            Self::Pulses(_) => Kind::Pulses,
            Self::Picture(_) => Kind::Picture,
        }
    }

    /// Cycles, amplitude bins or pixels by phase; or the pulses by what is known of each.
    pub fn shape(&self) -> [usize; 2] {
        match self {
            Self::Sequence(sequence) => [sequence.cycles, sequence.phases],
            Self::Pattern(pattern) => [pattern.rows, pattern.phases],
            Self::Pulses(pulses) => [pulses.list.len(), 2 + usize::from(pulses.timed)],
            Self::Picture(picture) => [picture.height(), picture.width()],
        }
    }

    /// The pulses of each level and phase bin; a picture has none to count.
    pub fn by_level(&self) -> Option<Pattern> {
        match self {
            Self::Sequence(Sequence { cycles, phases, levels }) => {
                Some(Pattern::of_levels(count_levels(levels, *phases), *phases, *cycles))
            }
            Self::Pattern(pattern) => Some(pattern.by_level()),
            Self::Pulses(pulses) => Some(pulses.by_level()),
            Self::Picture(_) => None,
        }
    }

    /// Absent unless each cycle is known.
    pub fn sequence(&self) -> Option<Cow<'_, Sequence>> {
        match self {
            Self::Sequence(sequence) => Some(Cow::Borrowed(sequence)),
            Self::Pulses(pulses) => pulses.sequence().map(Cow::Owned),
            Self::Pattern(_) | Self::Picture(_) => None,
        }
    }

    /// Every cell or pulse is the same, or most are at full scale: a dead or saturated sensor.
    pub fn is_blank(&self) -> bool {
        fn alike<T: PartialEq>(cells: &[T]) -> bool {
            cells.iter().all(|cell| *cell == cells[0])
        }
        match self {
            Self::Sequence(Sequence { levels, .. }) => {
                // A short block's count fits a byte, which the compiler sums many at a time.
                let full = |block: &[u8]| block.iter().map(|&l| u8::from(l == u8::MAX)).sum::<u8>();
                alike(levels)
                    || 2 * levels.chunks(128).map(full).map(usize::from).sum::<usize>()
                        > levels.len()
            }
            Self::Pattern(pattern) => {
                // A saturated sensor fills one row evenly.
                let rows = || pattern.counts.chunks(pattern.phases);
                let full: f32 = rows().next_back().into_iter().flatten().sum();
                rows().all(alike) && rows().filter(|row| row[0] > 0.0).count() <= 1
                    || alike(&pattern.counts)
                    || 2.0 * full > pattern.cycles as f32 * pattern.phases as f32
            }
            Self::Pulses(pulses) => Self::Pattern(pulses.by_level()).is_blank(),
            Self::Picture(picture) => alike(picture.ink()),
        }
    }

    /// Adds `degrees` to every phase, to the nearest bin.
    pub(super) fn turn(&mut self, degrees: f64) {
        let bins = |phases: usize| {
            (degrees / 360.0 * phases as f64).round().rem_euclid(phases as f64) as usize
        };
        fn rotate<T>(cells: &mut [T], phases: usize, by: usize) {
            cells.chunks_mut(phases).for_each(|row| row.rotate_right(by));
        }
        match self {
            Self::Sequence(Sequence { phases, levels, .. }) => {
                rotate(levels, *phases, bins(*phases))
            }
            Self::Pattern(Pattern { phases, counts, .. }) => rotate(counts, *phases, bins(*phases)),
            Self::Pulses(Pulses { phases, list, .. }) => {
                let by = bins(*phases);
                list.iter_mut()
                    .for_each(|p| p.phase = ((usize::from(p.phase) + by) % *phases) as u16)
            }
            Self::Picture(picture) => {
                let width = picture.width();
                picture.planes_mut().for_each(|plane| rotate(plane, width, bins(width)))
            }
        }
    }

    /// A hash of the decoded content, so that copies match whatever their name or encoding.
    /// It is the same on every machine.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Context::new(&SHA256);
        self.content(|bytes| hasher.update(bytes));
        let digest = hasher.finish();
        u64::from_be_bytes(std::array::from_fn(|byte| digest.as_ref()[byte]))
    }

    /// As [`Self::fingerprint`], but of only 32 bits and many times as fast.
    pub(crate) fn checksum(&self) -> u64 {
        let mut hasher = crc32fast::Hasher::new();
        self.content(|bytes| hasher.update(bytes));
        hasher.finalize().into()
    }

    fn content(&self, mut take: impl FnMut(&[u8])) {
        let of_counts = |pattern: Pattern| {
            let bytes = pattern.counts.iter().flat_map(|count| count.to_le_bytes());
            ("pattern", pattern.phases, bytes.collect())
        };
        let (kind, row, cells): (_, _, Cow<[u8]>) = match self {
            Self::Sequence(sequence) => ("sequence", sequence.phases, (&sequence.levels).into()),
            Self::Picture(picture) => ("picture", picture.width(), picture.identity().into()),
            Self::Pattern(pattern) => of_counts(pattern.by_level()),
            Self::Pulses(pulses) => of_counts(pulses.by_level()),
        };
        take(kind.as_bytes());
        take(&(row as u64).to_le_bytes());
        take(&cells);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_follow_shape_and_content() {
        let of = |cycles, phases, levels: [u8; 6]| {
            Recording::Sequence(Sequence { cycles, phases, levels: levels.into() }).fingerprint()
        };
        let original = of(3, 2, [1, 2, 3, 4, 5, 6]);
        assert_eq!(original, of(3, 2, [1, 2, 3, 4, 5, 6]));
        assert_ne!(original, of(2, 3, [1, 2, 3, 4, 5, 6]));
        assert_ne!(original, of(3, 2, [1, 2, 3, 4, 5, 7]));
    }
}
