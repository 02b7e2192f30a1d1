//! Two kinds of interference that rise above the noise floor, and that no discharge looks like.
//! They are taken out before pulses are counted.

use itertools::Itertools;

use super::bunching::pulses_by_cycle;
use super::counts::Counts;
use crate::data::Sequence;
use crate::kernels::LEVELS;

/// Radio bursts fill at most one cycle in so many.
const BURSTS_ONE_IN: usize = 50;
/// A converter's lines in a cycle, how many of them must stand free, and the most that a line's
/// flanks may have of its middle. Two lines could be a discharge's, so they must be narrower.
const CONVERTERS: [(usize, usize, f32); 2] = [(2, 1, 0.3), (6, 4, 0.6)];
/// Lines are sought only below this share of the level of the recording's main source.
const BELOW_SOURCE: f32 = 0.7;
/// With fewer phase bins, a line is as wide as a narrow cluster.
const FEWEST_PHASES: usize = 96;

/// Narrow lines at even steps of the phase.
struct Lines {
    phases: Vec<usize>,
    /// They lie below this level.
    top: usize,
    /// The pulses of each.
    pulses: f32,
}

impl Counts<'_> {
    /// Takes out the few cycles in which a transmitter fills neighbouring bins with one level, and
    /// returns their number.
    pub(super) fn remove_bursts(&mut self, sequence: &Sequence, floor: usize) -> usize {
        let (floor, cycles) = (floor as u8, || sequence.levels.chunks(sequence.phases));
        let [pulses] = pulses_by_cycle(sequence, [floor.saturating_add(1)]);
        let rank = pulses.len() - 1 - pulses.len() / BURSTS_ONE_IN;
        let usual = *pulses.clone().select_nth_unstable(rank).1;
        let is_burst = |&(cycle, &pulses): &(&[u8], &u16)| {
            let alike = |&(&a, &b): &(&u8, &u8)| a.min(b) > floor && a.abs_diff(b) <= a / 4;
            2 * pulses > 3 * usual + 6
                && 2 * cycle.iter().tuple_windows().filter(alike).count()
                    >= usize::from(pulses - usual)
        };
        let bursts = cycles().zip(&pulses).filter(is_burst).collect_vec();
        for (bin, &level) in bursts.iter().flat_map(|(cycle, _)| cycle.iter().enumerate()) {
            let count = &mut self.cells.to_mut()[usize::from(level) * self.phases + bin];
            *count = (*count - 1.0).max(0.0);
        }
        bursts.len()
    }

    /// Takes out a converter's lines where they lie under a larger source.
    pub(super) fn remove_lines(&mut self, floor: usize) {
        let Some(Lines { phases, top, pulses }) = self.lines(floor) else { return };
        let (width, reach) = (self.phases, self.bins(3));
        let cells = self.cells.to_mut();
        for phase in phases {
            let bins = (phase + width - reach..=phase + width + reach).map(|bin| bin % width);
            let line = (floor + 1..top).cartesian_product(bins).map(|(row, bin)| row * width + bin);
            let all: f32 = line.clone().map(|cell| cells[cell]).sum();
            line.for_each(|cell| cells[cell] *= (1.0 - pulses / all.max(1.0)).max(0.0));
        }
    }

    /// So many 128ths of a cycle.
    fn bins(&self, steps: usize) -> usize {
        (steps * self.phases + 64) / 128
    }

    /// The fullest that any band of levels above the floor holds.
    fn lines(&self, floor: usize) -> Option<Lines> {
        if self.phases < FEWEST_PHASES {
            return None;
        }
        // The main source's level is the median of the pulses, each weighed by its height.
        let totals = self.totals();
        let weights = (floor + 1..LEVELS).map(|level| totals[level] * (level - floor) as f32);
        let mut left = weights.clone().sum::<f32>() / 2.0;
        let is_past_half = |weight| {
            left -= weight;
            left <= 0.0
        };
        let source = floor + 1 + weights.clone().position(is_past_half)?;
        let tops = std::iter::successors(Some(floor + 1), |top| Some((top + 2).max(top * 6 / 5)));
        let tops = tops.skip(1).take_while(|&top| top as f32 <= BELOW_SOURCE * source as f32);
        let found = tops.flat_map(|top| self.lines_below(floor, top));
        found.max_by(|a, b| {
            let [a, b] = [a, b].map(|lines| lines.pulses * lines.phases.len() as f32);
            a.total_cmp(&b)
        })
    }

    fn lines_below(&self, floor: usize, top: usize) -> Vec<Lines> {
        let width = self.phases;
        // Three cycles in a row, so that a window may run through 0°.
        let [band, over] = [floor + 1..top, top..top * 13 / 10 + 1]
            .map(|levels| self.by_phase(|level| f32::from(levels.contains(&level))).repeat(3));
        // The mean of the bins whose distance from `bin` is from `near` to `far` 128ths of a cycle.
        let ring = |counts: &[f32], bin: usize, [near, far]: [usize; 2]| {
            let (middle, far) = (bin + width, self.bins(far));
            let near = near.checked_sub(1).map_or(0, |inner| self.bins(inner) + 1);
            let [early, late] =
                [middle - far..middle + 1 - near.max(1), middle + near..middle + far + 1];
            let bins = early.len() + late.len();
            counts[early].iter().chain(&counts[late]).sum::<f32>() / bins.max(1) as f32
        };
        let span = (2 * self.bins(3) + 1) as f32;
        let beside = |counts: &[f32], bin| ring(counts, bin, [4, 6]);
        let excess = |counts: &[f32], bin| span * (ring(counts, bin, [0, 3]) - beside(counts, bin));
        let pulses = (0..width).map(|bin| excess(&band, bin)).collect_vec();
        let stands_free = |bin: usize, flanks: f32| {
            let side = beside(&band, bin);
            pulses[bin] > 4.0 * (span * side + 2.0).sqrt()
                && ring(&band, bin, [2, 3]) - side < flanks * (ring(&band, bin, [0, 1]) - side)
                // A column that goes on upwards is the source's own.
                && excess(&over, bin) < 0.2 * pulses[bin]
        };
        let lines = |(count, fewest, flanks): (usize, usize, f32), first: usize| {
            let phases =
                (0..count).map(|line| (first + (line * width + count / 2) / count) % width);
            let free = phases.clone().filter(|&bin| stands_free(bin, flanks));
            let free = free.map(|bin| pulses[bin]).sorted_by(f32::total_cmp).collect_vec();
            let each = (free.len() >= fewest).then(|| free[(free.len() - 1) / 2])?;
            // A converter switches equally often at each line.
            let has_twin = count > 2 || phases.clone().all(|bin| pulses[bin] >= 0.5 * each);
            has_twin.then(|| Lines { phases: phases.collect(), top, pulses: each })
        };
        let starts = |kind: (usize, usize, f32)| (0..=width / kind.0).map(move |at| (kind, at));
        CONVERTERS.into_iter().flat_map(starts).filter_map(|(kind, at)| lines(kind, at)).collect()
    }
}
