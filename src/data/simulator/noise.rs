//! What a sensor hears without a defect: a floor, stray pulses and interference.

use super::detector::{Detector, bell, exponential, log_between};
use super::{CYCLES, PHASES};
use crate::kernels::Random;

pub(super) struct Site {
    /// The range of a recording's highest level.
    peak: (u8, u8),
    /// Pulses a minute in the floor, and their mean level.
    floor: (f32, f32),
    /// The floor's pulses vary by this factor, up or down, between recordings.
    drift: f32,
    /// The chances that a recording has each kind of interference.
    converter: f32,
    radio: f32,
    hum: f32,
}

/// The floors are fitted so that whole recordings match the paper's Table 1.
pub(super) const SITES: [Site; super::SITES] = [
    Site {
        peak: (33, 61),
        floor: (10_800.0, 2.8),
        drift: 1.4,
        converter: 0.6,
        radio: 0.2,
        hum: 0.2,
    },
    Site {
        peak: (30, 90),
        floor: (160_000.0, 2.0),
        drift: 1.3,
        converter: 0.3,
        radio: 0.6,
        hum: 0.3,
    },
    Site {
        peak: (28, 56),
        floor: (21_800.0, 3.4),
        drift: 1.4,
        converter: 0.3,
        radio: 0.2,
        hum: 0.6,
    },
    Site {
        peak: (48, 89),
        floor: (29_000.0, 2.6),
        drift: 3.5,
        converter: 0.4,
        radio: 0.4,
        hum: 0.4,
    },
];

impl Site {
    pub fn record(&self, detector: &mut Detector, random: &mut Random) {
        let (low, high) = self.peak;
        let peak = f32::from(low) + random.below(usize::from(high - low) + 1) as f32;
        let mut noise = Noise { detector, random, peak };
        noise.floor(self);
        noise.strays();
        if noise.random.unit() < self.converter {
            noise.converter();
        }
        if noise.random.unit() < self.radio {
            noise.radio();
        }
        if noise.random.unit() < self.hum {
            noise.hum();
        }
    }
}

struct Noise<'a> {
    detector: &'a mut Detector,
    random: &'a mut Random,
    peak: f32,
}

impl Noise<'_> {
    /// Pulses above the peak are dropped: clipping would draw a line there.
    fn pulse(&mut self, cycle: usize, degrees: f32, level: f32) {
        if level <= self.peak {
            self.detector.pulse(cycle, degrees, level);
        }
    }

    /// Small pulses at any phase. They are most of the work, so one draw gives both the cell and,
    /// through a table of quantiles, the level.
    fn floor(&mut self, site: &Site) {
        const QUANTILES: usize = 512;
        let pulses = site.floor.0 * log_between(self.random, 1.0 / site.drift, site.drift);
        let mean = site.floor.1 * self.random.between(0.85, 1.15);
        let levels: [u8; QUANTILES] = std::array::from_fn(|index| {
            let tail = (index as f32 + 0.5) / QUANTILES as f32;
            (-mean * tail.ln()).ceil().min(self.peak) as u8
        });
        for _ in 0..pulses as usize {
            let draw = self.random.below(CYCLES * PHASES * QUANTILES);
            self.detector.cell(draw / QUANTILES, levels[draw % QUANTILES]);
        }
    }

    /// Switching and other lone pulses. The first sets the recording's peak.
    fn strays(&mut self) {
        for index in 0..log_between(self.random, 3.0, 150.0) as usize {
            let share = if index == 0 { 1.0 } else { self.random.unit().powi(2) };
            let cell = self.random.below(CYCLES * PHASES);
            self.detector.cell(cell, (share * self.peak) as u8);
        }
    }

    /// A rectifier commutating two or six times a cycle: narrow, evenly spaced lines.
    fn converter(&mut self) {
        let lines = if self.random.unit() < 0.5 { 2 } else { 6 };
        let start = self.random.between(0.0, 360.0);
        let width = self.random.between(0.8, 3.0);
        let level = self.peak * self.random.between(0.3, 0.8);
        let spread = self.random.between(0.08, 0.3);
        for _ in 0..log_between(self.random, 100.0, 1200.0) as usize {
            let line = start + (self.random.below(lines) * 360 / lines) as f32;
            let degrees = line + width * bell(self.random);
            let level = level * (1.0 + spread * bell(self.random));
            let cycle = self.random.below(CYCLES);
            self.pulse(cycle, degrees, level);
        }
    }

    /// A transmitter keyed for milliseconds at a time: runs of one level, blind to the phase.
    fn radio(&mut self) {
        let level = self.peak * self.random.between(0.2, 0.8);
        for _ in 0..log_between(self.random, 2.0, 20.0) as usize {
            let length = 10 + self.random.below(100);
            let start = self.random.below(CYCLES * PHASES - length);
            for cell in start..start + length {
                let level = level * (1.0 + 0.05 * bell(self.random));
                self.detector.cell(cell, level as u8);
            }
        }
    }

    /// Noise that swells with the voltage once or twice a cycle, like a faint void.
    fn hum(&mut self) {
        let swells = 1 + self.random.below(2);
        let start = self.random.between(0.0, 360.0);
        let width = self.random.between(20.0, 45.0);
        let mean = self.random.between(2.5, 5.0);
        for _ in 0..log_between(self.random, 500.0, 5000.0) as usize {
            let swell = start + 180.0 * self.random.below(swells) as f32;
            let degrees = swell + width * bell(self.random);
            let level = mean * exponential(self.random);
            let cycle = self.random.below(CYCLES);
            self.pulse(cycle, degrees, level);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least and greatest maximum, the mean of the means and the mean of the deviations.
    const TABLE_1: [(u8, u8, f64, f64); 4] = [
        (33, 61, 0.104, 0.965),
        (30, 90, 0.829, 1.956),
        (28, 56, 0.206, 1.281),
        (48, 89, 0.282, 1.474),
    ];

    #[test]
    fn noise_has_the_papers_statistics() {
        const RECORDINGS: u32 = 200;
        for (site, (low, high, mean, deviation)) in SITES.iter().zip(TABLE_1) {
            let (mut least, mut greatest, mut means, mut deviations) = (u8::MAX, 0, 0.0, 0.0);
            for seed in 0..RECORDINGS {
                let mut random = Random::new(seed.into());
                let mut detector = Detector::new(&mut random);
                site.record(&mut detector, &mut random);
                let levels = detector.finish().levels;
                let mean_of = |sum: u64| sum as f64 / levels.len() as f64;
                let first = mean_of(levels.iter().map(|&level| u64::from(level)).sum());
                let second = mean_of(levels.iter().map(|&level| u64::from(level).pow(2)).sum());
                let peak = levels.iter().copied().fold(0, u8::max);
                (least, greatest) = (least.min(peak), greatest.max(peak));
                means += first / f64::from(RECORDINGS);
                deviations += (second - first * first).sqrt() / f64::from(RECORDINGS);
            }
            assert!((low..low + 4).contains(&least), "{least} for {low}");
            assert!((high - 3..=high).contains(&greatest), "{greatest} for {high}");
            assert!((means / mean - 1.0).abs() < 0.1, "{means} for {mean}");
            assert!((deviations / deviation - 1.0).abs() < 0.1, "{deviations} for {deviation}");
        }
    }
}
