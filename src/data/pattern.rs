//! Pulse counts by amplitude and phase (PRPD).

use crate::kernels::LEVELS;

/// Pulse counts by amplitude and phase (PRPD).
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// Amplitude bins.
    pub rows: usize,
    /// Phase bins.
    pub phases: usize,
    /// Row by row, the lowest amplitude first.
    pub counts: Vec<f32>,
    /// The power cycles over which they were counted.
    pub cycles: usize,
    /// The part of the amplitude range, 0 to 1, that the rows divide evenly.
    pub span: [f64; 2],
}

impl Pattern {
    pub(super) fn new(counts: Vec<f32>, phases: usize, cycles: usize) -> Self {
        Self { rows: counts.len() / phases, phases, counts, cycles, span: [0.0, 1.0] }
    }

    /// From a row for each level. Level 0 is no pulse.
    pub(super) fn of_levels(mut counts: Vec<f32>, phases: usize, cycles: usize) -> Self {
        counts[..phases].fill(0.0);
        Self::new(counts, phases, cycles)
    }

    /// The levels at which a row starts and ends.
    pub(super) fn levels_of(&self, row: usize) -> [f64; 2] {
        let [low, high] = self.span;
        [row, row + 1]
            .map(|edge| (low + (high - low) * edge as f64 / self.rows as f64) * LEVELS as f64)
    }

    /// Shares each row's pulses evenly among its levels above 0.
    pub(super) fn by_level(&self) -> Self {
        let mut counts = vec![0.0; LEVELS * self.phases];
        for (row, found) in self.counts.chunks(self.phases).enumerate() {
            let [low, high] = self.levels_of(row).map(|edge| edge.clamp(1.0, LEVELS as f64));
            for level in (low as usize..high.ceil() as usize).filter(|_| low < high) {
                let share = (high.min(level as f64 + 1.0) - low.max(level as f64)) / (high - low);
                let sums = counts[level * self.phases..].iter_mut();
                sums.zip(found).for_each(|(sum, count)| *sum += count * share as f32);
            }
        }
        Self::new(counts, self.phases, self.cycles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_shared_among_their_levels_and_no_pulse_is_lost() {
        let mut counts = vec![0.0; 64];
        (counts[0], counts[63]) = (6.0, 8.0);
        let levels = Pattern::new(counts, 1, 1).by_level().counts;
        assert_eq!(levels[..5], [0.0, 2.0, 2.0, 2.0, 0.0]);
        assert_eq!(levels[251..], [0.0, 2.0, 2.0, 2.0, 2.0]);

        let upper_half = Pattern { span: [0.5, 1.0], ..Pattern::new(vec![64.0, 0.0], 1, 1) };
        let levels = upper_half.by_level().counts;
        assert_eq!([levels[127], levels[128], levels[191], levels[192]], [0.0, 1.0, 1.0, 0.0]);
    }
}
