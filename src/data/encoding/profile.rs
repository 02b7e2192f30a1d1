//! What a recording shows beside its pattern. The network's input hardly depends on the gain, the
//! length or the order of the cycles, and a few pulses change it little, so these are measured apart.

use itertools::Itertools;

use super::bunching::bunching;
use super::counts::Counts;
use super::measurements::Measurements;
use crate::data::{Pattern, Reading, Recording};
use crate::kernels::LEVELS;

/// Fewer pulses than this may be a switching operation or a wrong bit, and set no level.
const FEWEST_PULSES: f32 = 3.0;
/// More pulses than this make a shape of their own, which the network sees.
const MOST_DETACHED: f32 = 200.0;
/// Pulses stand apart if this many times larger than any of the rest.
const GAP: f32 = 1.3;

/// A picture's inked pixels count as its pulses.
#[derive(Clone, Debug)]
pub struct Profile {
    /// Absent where the length is not known.
    pub cycles: Option<usize>,
    /// Whether it has a row for each cycle.
    pub is_sequence: bool,
    /// The file says that its phase does not follow the voltage.
    pub unsynchronised: bool,
    /// As the file gives it.
    pub date: Option<String>,
    pub pulses: f32,
    /// How many different levels they have.
    pub levels: usize,
    /// The level of the third largest pulse; 0 if there is none.
    pub top: usize,
    /// Whether the largest pulses are few, and stand apart from all the others.
    pub detached: bool,
    /// How far pulses crowd into a few cycles. Steady noise stays below 1.
    pub bunching: f32,
    pub measurements: Measurements,
}

impl Profile {
    /// `by_level` has the recording's counts, unless it is a picture.
    pub fn new(recording: &Recording, by_level: Option<&Pattern>, file: Option<&Reading>) -> Self {
        let counts = Counts::new(recording, by_level);
        let totals = counts.totals();
        // The pulses at each level or above it, from the highest level down.
        let above = totals.iter().rev().scan(0.0, |sum, count| {
            *sum += count;
            Some(*sum)
        });
        let above = (0..LEVELS).rev().zip(above).collect_vec();
        let few = above.iter().skip_while(|(_, sum)| *sum < FEWEST_PULSES - 0.5);
        let has_gap = |&(level, _): &(usize, f32)| {
            let beneath = &totals[(level as f32 / GAP) as usize..level];
            totals[level] > 0.0 && beneath.iter().all(|&count| count == 0.0)
        };
        let top = few.clone().next().map_or(0, |&(level, _)| level);
        let mut large = few.take_while(|&&(level, sum)| sum <= MOST_DETACHED && 2 * level > top);
        let sequence = recording.sequence();
        let cycles = match file {
            Some(file) => file.cycles,
            None => sequence.as_ref().map(|sequence| sequence.cycles),
        };
        Self {
            cycles,
            is_sequence: matches!(recording, Recording::Sequence(_)),
            unsynchronised: file.is_some_and(|file| file.synchronised == Some(false)),
            date: file.and_then(|file| file.date.clone()),
            pulses: totals.iter().sum(),
            levels: totals.iter().filter(|&&count| count > 0.0).count(),
            top,
            detached: large.any(has_gap),
            bunching: sequence.as_deref().map_or(0.0, bunching),
            measurements: Measurements::new(recording, sequence.as_deref(), counts, cycles, file),
        }
    }
}
