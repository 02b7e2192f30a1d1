//! A list of single discharges.

use super::limits;
use super::{Pattern, Sequence};
use crate::kernels::LEVELS;

/// One discharge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pulse {
    /// Counted from 0.
    pub cycle: u32,
    /// Its phase bin.
    pub phase: u16,
    /// Its amplitude, from 0 to 255 over the range.
    pub level: u8,
}

/// A list of discharges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pulses {
    /// The recording's length.
    pub cycles: usize,
    /// Phase bins.
    pub phases: usize,
    /// In the file's order.
    pub list: Vec<Pulse>,
    /// Whether each pulse's cycle is known.
    pub timed: bool,
}

impl Pulses {
    pub(super) fn by_level(&self) -> Pattern {
        let mut counts = vec![0u32; LEVELS * self.phases];
        for pulse in &self.list {
            counts[usize::from(pulse.level) * self.phases + usize::from(pulse.phase)] += 1;
        }
        let counts = counts.into_iter().map(|count| count as f32).collect();
        Pattern::of_levels(counts, self.phases, self.cycles)
    }

    /// The strongest pulse of each cycle and phase bin, as a peak detector keeps it.
    pub(super) fn sequence(&self) -> Option<Sequence> {
        let Self { cycles, phases, .. } = *self;
        (self.timed && cycles.saturating_mul(phases) <= limits::VALUES).then(|| {
            let mut levels = vec![0; cycles * phases];
            for pulse in &self.list {
                let peak = &mut levels[pulse.cycle as usize * phases + usize::from(pulse.phase)];
                *peak = pulse.level.max(*peak);
            }
            Sequence { cycles, phases, levels }
        })
    }
}
