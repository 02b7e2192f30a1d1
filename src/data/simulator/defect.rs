//! The pulses of the four defects, as a sensor some way off hears them.

use super::CYCLES;
use super::detector::{Detector, bell, exponential, log_between};
use crate::kernels::Random;

/// The chances of a distant source, of one that comes and goes, and of a second source.
const WEAK: f32 = 0.35;
const INTERMITTENT: f32 = 0.35;
const ACCOMPANIED: f32 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Defect {
    Corona,
    Floating,
    Particle,
    Void,
}

impl Defect {
    pub fn record(self, detector: &mut Detector, random: &mut Random) {
        let weak = random.unit() < WEAK;
        let gain = if weak { random.between(self.weakest(), 0.8) } else { 1.0 };
        let duty = if random.unit() < INTERMITTENT { log_between(random, 0.08, 0.7) } else { 1.0 };
        self.discharge(&mut Emitter::new(detector, random, gain, duty));

        // The same kind of defect on another conductor, so that the label stays true.
        if random.unit() < ACCOMPANIED {
            detector.offset += if random.unit() < 0.5 { 120.0 } else { 240.0 };
            let gain = gain * random.between(0.4, 0.9);
            let duty = duty * random.between(0.1, 0.6);
            self.discharge(&mut Emitter::new(detector, random, gain, duty));
        }
    }

    /// The gain at which the defect stands just above the floor.
    fn weakest(self) -> f32 {
        match self {
            Self::Corona | Self::Floating => 0.2,
            Self::Particle | Self::Void => 0.6,
        }
    }

    fn discharge(self, emitter: &mut Emitter) {
        match self {
            Self::Corona => emitter.corona(),
            Self::Floating => emitter.floating(),
            Self::Particle => emitter.particle(),
            Self::Void => emitter.void(),
        }
    }
}

/// One source, and the path from it to the sensor.
struct Emitter<'a> {
    detector: &'a mut Detector,
    random: &'a mut Random,
    gain: f32,
    /// The cycles in which the source is active.
    active: Vec<usize>,
}

impl<'a> Emitter<'a> {
    /// Active for `duty` of the time, in one to four spells.
    fn new(detector: &'a mut Detector, random: &'a mut Random, gain: f32, duty: f32) -> Self {
        let period = CYCLES / (1 + random.below(4));
        let (start, spell) = (random.below(period), (duty * period as f32).ceil() as usize);
        let active = (0..CYCLES).filter(|cycle| (cycle + start) % period < spell).collect();
        Self { detector, random, gain, active }
    }

    /// Emits `rate` pulses for each active minute, each a phase and a level from `draw`.
    fn emit(&mut self, rate: f32, draw: impl Fn(&mut Random) -> (f32, f32)) {
        for _ in 0..rate as usize * self.active.len() / CYCLES {
            let (degrees, level) = draw(self.random);
            let cycle = self.active[self.random.below(self.active.len())];
            self.detector.pulse(cycle, degrees, level * self.gain);
        }
    }

    /// Even pulses at the negative crest, and a few at the positive one.
    fn corona(&mut self) {
        let rate = self.random.between(2500.0, 5600.0);
        let positive = self.random.between(0.02, 0.12);
        let level = self.random.between(80.0, 150.0);
        let spread = self.random.between(0.06, 0.25);
        let width = self.random.between(8.0, 24.0);
        let lobes = [
            (1.0 - positive, 280.0, width, level),
            (positive, 90.0, 0.7 * width, level * self.random.between(0.6, 1.3)),
        ];
        for (share, centre, width, level) in lobes {
            self.emit(rate * share, |random| {
                (centre + width * bell(random), level * (1.0 + spread * bell(random)))
            });
        }
    }

    /// A gap that breaks down at one voltage: large, even pulses, alike in both half-cycles.
    fn floating(&mut self) {
        let rate = log_between(self.random, 1400.0, 62_000.0);
        let level = self.random.between(100.0, 250.0);
        let spread = self.random.between(0.04, 0.2);
        let width = self.random.between(9.0, 28.0);
        for centre in [45.0, 225.0] {
            let level = level * self.random.between(0.9, 1.1);
            self.emit(rate / 2.0, |random| {
                (centre + width * bell(random), level * (1.0 + spread * bell(random)))
            });
        }
    }

    /// A particle lands at any phase, and discharges the more the higher the voltage is then.
    fn particle(&mut self) {
        let rate = log_between(self.random, 2000.0, 30_000.0);
        let level = log_between(self.random, 8.0, 28.0);
        let swing = self.random.between(0.2, 0.8);
        self.emit(rate, |random| {
            let degrees = random.between(0.0, 360.0);
            let voltage = degrees.to_radians().sin().abs();
            (degrees, level * (1.0 + swing * (voltage - 0.64)) * exponential(random))
        });
    }

    /// Mostly small pulses on both rising flanks, in heaps that may be lopsided.
    fn void(&mut self) {
        let rate = log_between(self.random, 260.0, 87_000.0);
        // A void that fires seldom has had longer to charge.
        let level = log_between(self.random, if rate < 3000.0 { 14.0 } else { 8.0 }, 25.0);
        let width = self.random.between(12.0, 28.0);
        let positive = self.random.between(0.25, 0.75);
        for (share, centre) in [(positive, 45.0), (1.0 - positive, 225.0)] {
            let level = level * self.random.between(0.8, 1.2);
            self.emit(rate * share, |random| {
                let away = bell(random);
                (
                    centre + width * away,
                    level * 1.2 / (1.0 + 0.25 * away * away) * exponential(random),
                )
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::PHASES;
    use super::*;

    /// The non-zero cells of a near, steady source: their count, mean level and negative share.
    fn statistics(defect: Defect, seed: u64) -> (f32, f32, f32) {
        let mut random = Random::new(seed);
        let mut detector = Detector::new(&mut random);
        detector.offset = 0.0;
        defect.discharge(&mut Emitter::new(&mut detector, &mut random, 1.0, 1.0));
        let (mut count, mut sum, mut negative) = (0.0, 0.0, 0.0);
        for (cell, level) in detector.finish().levels.into_iter().enumerate() {
            if level > 0 {
                count += 1.0;
                sum += f32::from(level);
                negative += f32::from(cell % PHASES >= PHASES / 2);
            }
        }
        (count, sum / count, negative / count)
    }

    #[test]
    fn defects_have_their_field_statistics() {
        for (defect, counts, levels, shares) in [
            (Defect::Corona, 2400.0..5600.0, 75.0..160.0, 0.87..0.99),
            (Defect::Floating, 1350.0..62_000.0, 90.0..255.0, 0.48..0.52),
            (Defect::Particle, 1950.0..30_000.0, 8.0..30.0, 0.46..0.54),
            (Defect::Void, 250.0..87_000.0, 6.0..36.0, 0.24..0.76),
        ] {
            for seed in 0..6 {
                let (count, level, share) = statistics(defect, seed);
                let fits =
                    counts.contains(&count) && levels.contains(&level) && shares.contains(&share);
                assert!(fits, "{defect:?} {seed}: {count} cells, level {level}, share {share}");
            }
        }
    }
}
