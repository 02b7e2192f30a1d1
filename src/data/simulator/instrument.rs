//! The acquisition system: from emissions to levels and to a pattern.

use super::emission::Emission;
use super::sampling::{Poisson, Sampling};
use crate::data::Pattern;
use crate::kernels::{LEVELS, Random};

/// The lowest place on the axis that is a pulse: level 0 is none.
const FIRST_LEVEL: f32 = 1.0 / LEVELS as f32;

/// How amplitudes lie on the instrument's axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Axis {
    /// To this power: 1 is linear, and a detector diode gives less.
    Power(f32),
    /// Logarithmic, over so many decibels.
    Decibels(f32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instrument {
    pub cycles: usize,
    pub phases: usize,
    /// The steps of its amplitude axis.
    pub rows: usize,
    pub axis: Axis,
    /// The share of the axis below the least amplitude.
    pub pedestal: f32,
    /// Smaller pulses are not recorded.
    pub threshold: f32,
    /// Keeps only the largest pulse of each cycle and phase bin, as most UHF monitors do. A strong
    /// source then lifts the floor and leaves a gap under itself.
    pub peak_detecting: bool,
}

impl Instrument {
    /// The paper's monitor: a minute at 60 Hz, in eight bits.
    pub const MONITOR: Self = Self {
        cycles: 3600,
        phases: 128,
        rows: LEVELS,
        axis: Axis::Power(1.0),
        pedestal: FIRST_LEVEL,
        threshold: 0.0,
        peak_detecting: true,
    };

    /// Any instrument, with no threshold yet.
    pub fn draw(random: &mut Random) -> Self {
        let cycles = random.log_between(50.0, 36_000.0) as usize;
        if random.chance(0.08) {
            return Self { cycles, ..Self::MONITOR };
        }
        let axes = [
            (0.4, Axis::Power(1.0)),
            (0.1, Axis::Power(random.between(0.4, 0.8))),
            (0.5, Axis::Decibels(random.between(24.0, 80.0))),
        ];
        Self {
            cycles,
            phases: random.one_of(&[36, 50, 60, 64, 64, 72, 90, 100, 100, 128, 128, 128, 200]),
            rows: random.one_of(&[32, 50, 64, 64, 80, 100, 100, 128, 128, 160, 200, 256, 256]),
            axis: random.weighted(&axes),
            pedestal: if random.chance(0.35) { random.between(0.0, 0.25) } else { FIRST_LEVEL },
            threshold: 0.0,
            peak_detecting: random.chance(0.75),
        }
    }

    pub fn is_logarithmic(&self) -> bool {
        matches!(self.axis, Axis::Decibels(_))
    }

    /// The logarithm of the amplitude at a height of 0 to 1 above the pedestal.
    fn log_at(&self, height: f32) -> f32 {
        match self.axis {
            Axis::Power(power) => height.max(1e-9).ln() / power,
            Axis::Decibels(range) => (height.max(0.0) - 1.0) * range / 20.0 * 10f32.ln(),
        }
    }

    /// The amplitude at a height of 0 to 1 above the pedestal.
    pub fn amplitude(&self, height: f32) -> f32 {
        self.log_at(height).exp()
    }

    /// The logarithm of the least amplitude that is recorded at a place on the axis, 0 to 1.
    pub fn edge(&self, place: f32) -> f32 {
        let height = (place.max(FIRST_LEVEL) - self.pedestal) / (1.0 - self.pedestal);
        self.log_at(height).max(self.threshold.ln())
    }

    /// The lower edge of each row. The top row has no upper one: larger pulses clip.
    pub fn edges(&self) -> Vec<f32> {
        (0..self.rows).map(|row| self.edge(row as f32 / self.rows as f32)).collect()
    }

    /// The level that a row has in a sequence.
    pub fn level(&self, row: usize) -> u8 {
        (row * LEVELS / self.rows).max(1) as u8
    }

    /// The level at which an amplitude is recorded; 0 if it is not.
    pub fn level_of(&self, amplitude: f32) -> u8 {
        let reached = self.edges().partition_point(|&edge| edge <= amplitude.ln());
        reached.checked_sub(1).map_or(0, |row| self.level(row))
    }

    /// Adds to `rates` the pulses of a bin that fall in each row, in a mean cycle.
    pub fn add_rates(&self, emission: &Emission, bin: usize, edges: &[f32], rates: &mut [f32]) {
        let (rate, duty) = (emission.rate(bin), emission.activity.duty());
        if rate == 0.0 {
            return;
        }
        // A peak detector counts one pulse in an active cycle, however many there are.
        let rate = match self.peak_detecting && duty < 1.0 {
            true => -(duty * (-rate).exp_m1()).ln_1p(),
            false => duty * rate,
        };
        let (first, mut shares) = emission.reach(bin, edges);
        let Some(mut from) = shares.next() else { return };
        let mut rows = rates[first..].iter_mut();
        for (to, row) in shares.zip(rows.by_ref()) {
            *row += rate * (from - to);
            from = to;
        }
        if let Some(row) = rows.next() {
            *row += rate * from;
        }
    }

    /// The share of a bin's cycles in which a row's pulses are counted, where `clear` of them have
    /// no larger one. Goes from the top row down.
    pub fn counted(&self, rate: f32, clear: &mut f32) -> f32 {
        if !self.peak_detecting {
            return rate;
        }
        let struck = if rate < 0.1 { rate - 0.5 * rate * rate } else { 1.0 - (-rate).exp() };
        let counted = *clear * struck;
        *clear -= counted;
        counted
    }

    /// Draws each cell's count at once, so the time does not grow with the pulses or the cycles.
    pub fn pattern(&self, emissions: &[&Emission], random: Random) -> Pattern {
        let (edges, mut poisson) = (self.edges(), Poisson::new(random));
        let (mut counts, mut rates) = (vec![0.0; self.rows * self.phases], vec![0.0; self.rows]);
        for bin in 0..self.phases {
            rates.fill(0.0);
            emissions.iter().for_each(|emission| self.add_rates(emission, bin, &edges, &mut rates));
            let mut clear = 1.0;
            for (row, &rate) in rates.iter().enumerate().rev().filter(|(_, rate)| **rate > 0.0) {
                let mean = self.counted(rate, &mut clear) * self.cycles as f32;
                counts[row * self.phases + bin] = poisson.count(mean);
                if clear * (self.cycles as f32) < 1e-3 {
                    break;
                }
            }
        }
        Pattern::new(counts, self.phases, self.cycles)
    }
}

#[cfg(test)]
mod tests {
    use super::super::emission::{Cluster, Emitter, Spread};
    use super::*;

    /// A floor at a tenth of full scale, and a busy source at `top` in the first half-cycle.
    fn counts(instrument: Instrument, top: f32) -> impl Fn(u8, usize) -> f32 {
        let random = &mut Random::new(1);
        let mut emitter = Emitter::new(instrument.cycles, instrument.phases, random);
        (emitter.offset, emitter.direction) = (0.0, 1.0);
        emitter.evenly(emitter.cells(), 0.1, Spread::band(1e-4));
        emitter.cluster(4.0 * emitter.cells(), top, Spread::band(1e-4), Cluster::bell(90.0, 10.0));
        let pattern =
            instrument.pattern(&emitter.emissions.iter().collect::<Vec<_>>(), Random::new(2));
        move |level, bin| pattern.counts[usize::from(level) * pattern.phases + bin]
    }

    #[test]
    fn a_peak_detector_leaves_a_gap_under_a_strong_source() {
        let counting = Instrument { peak_detecting: false, ..Instrument::MONITOR };
        let (peaks, all) = (counts(Instrument::MONITOR, 0.5), counts(counting, 0.5));
        assert_eq!(peaks(26, 32), 0.0);
        assert!((3400.0..3800.0).contains(&peaks(128, 32)) && all(128, 32) > 1e5);
        assert!((2100.0..2450.0).contains(&peaks(26, 96)), "1 - 1/e of the cycles");
        assert!((3400.0..3800.0).contains(&all(26, 32)));
    }

    #[test]
    fn the_axis_the_threshold_and_clipping_set_the_level() {
        let decibels = Instrument { axis: Axis::Decibels(40.0), ..Instrument::MONITOR };
        let deaf = Instrument { threshold: 0.2, ..Instrument::MONITOR };
        assert_eq!([0.005, 0.1, 3.0].map(|amplitude| decibels.level_of(amplitude)), [0, 128, 255]);
        assert_eq!([0.1, 0.5].map(|amplitude| deaf.level_of(amplitude)), [0, 128]);
        let clipped = counts(deaf, 3.0);
        assert!(clipped(255, 32) > 3000.0 && (0..=255).all(|level| clipped(level, 96) == 0.0));
    }
}
