//! The simulator set to the paper's monitor and its four substations.

use super::defect::{Defect, Strength};
use super::emission::{Activity, Cluster, Emitter, Spread};
use super::instrument::Instrument;
use super::noise::{self, Floor};
use super::sampling::Sampling;
use super::scene::{Scene, emitter};
use crate::kernels::Random;

/// The paper's substations.
pub const SITES: usize = 4;
/// The levels of the monitor above 0, and so the one at an amplitude of 1.
const FULL_SCALE: f32 = 255.0;
/// An exponential's hundredth largest pulse, as a multiple of its mean.
const TOP_OF_TAIL: f32 = 4.6;

struct Noise {
    /// The range of a recording's highest level.
    peak: (u8, u8),
    /// Pulses a minute in the floor, and their mean level.
    floor: (f32, f32),
    /// The floor's pulses vary by this factor, up or down, between recordings.
    drift: f32,
    /// The chances of a converter, of radio bursts and of hum.
    chances: [f32; 3],
}

/// The floors are fitted so that whole recordings match the paper's Table 1.
const NOISE: [Noise; SITES] = [
    Noise { peak: (33, 61), floor: (10_800.0, 2.8), drift: 1.4, chances: [0.6, 0.2, 0.2] },
    Noise { peak: (30, 90), floor: (160_000.0, 2.0), drift: 1.3, chances: [0.3, 0.6, 0.3] },
    Noise { peak: (28, 56), floor: (21_800.0, 3.4), drift: 1.4, chances: [0.3, 0.2, 0.6] },
    Noise { peak: (48, 89), floor: (29_000.0, 2.6), drift: 3.5, chances: [0.4, 0.4, 0.4] },
];

impl Scene {
    /// These defects, or noise alone, as the paper's monitor records them at a site below [`SITES`].
    ///
    /// The noise is drawn first and alike for all classes, so it never gives the class away.
    pub fn at_site(site: usize, defects: &[Defect], random: &mut Random) -> Self {
        Self::monitored(site, Instrument::MONITOR, 1.0, defects, random)
    }

    /// As [`Self::at_site`], at any site, with another gain and length.
    pub(super) fn at_any_site(defects: &[Defect], random: &mut Random) -> Self {
        let cycles = random.log_between(900.0, 5000.0) as usize;
        let (site, gain) = (random.below(SITES), random.log_between(0.45, 2.2));
        Self::monitored(site, Instrument { cycles, ..Instrument::MONITOR }, gain, defects, random)
    }

    fn monitored(
        site: usize,
        instrument: Instrument,
        gain: f32,
        defects: &[Defect],
        random: &mut Random,
    ) -> Self {
        let minutes = instrument.cycles as f32 / Instrument::MONITOR.cycles as f32;
        let level = gain / FULL_SCALE;
        let mut emitter = emitter(&instrument, random);
        let height = NOISE[site].emit(&mut emitter, minutes, level);
        let quiet = Self::quiet(Floor { instrument, height }, emitter.emissions, random);
        let strength = |defect, random: &mut Random| field_strength(defect, minutes, level, random);
        loop {
            if let Some(scene) = quiet.with(defects, strength, random) {
                return scene;
            }
        }
    }
}

impl Noise {
    /// `level` is the amplitude of one level. Returns the amplitude of the floor.
    fn emit(&self, emitter: &mut Emitter, minutes: f32, level: f32) -> f32 {
        let (low, high) = self.peak;
        let random = &mut *emitter.random;
        let peak =
            level * (f32::from(low) + random.below(usize::from(high - low) + 1) as f32 - 0.5);
        let pulses = minutes * self.floor.0 * random.log_between(1.0 / self.drift, self.drift);
        let floor = level * TOP_OF_TAIL * self.floor.1 * random.between(0.85, 1.15);

        // One certain pulse sets the recording's peak.
        emitter.activity = Activity::spells(1, 0.0, emitter.cycles, random);
        emitter.cluster(12.0, peak, Spread::band(1e-4), Cluster::bell(0.0, 0.0));
        (emitter.activity, emitter.ceiling) = (Activity::STEADY, peak);
        emitter.evenly(pulses, floor, Spread::Tail { shape: 1.0 });
        let strays = minutes * emitter.random.log_between(3.0, 150.0);
        noise::strays(emitter, strays, 0.8 * peak);

        let [converter, radio, hum] = self.chances.map(|chance| emitter.random.chance(chance));
        let random = &mut *emitter.random;
        let tops = [peak * random.between(0.3, 0.8), peak * random.between(0.2, 0.8)];
        let (lines, switched) = (random.one_of(&[2, 6]), random.log_between(100.0, 1200.0));
        let (swelling, mean) = (random.log_between(500.0, 5000.0), random.between(2.5, 5.0));
        if converter {
            noise::converter(emitter, lines, minutes * switched, tops[0]);
        }
        if radio {
            noise::bursts(emitter, tops[1]);
        }
        if hum {
            noise::hum(emitter, minutes * swelling, level * TOP_OF_TAIL * mean);
        }
        floor
    }
}

/// As in published statistics of Korean field recordings in the paper's format.
fn field_strength(defect: Defect, minutes: f32, level: f32, random: &mut Random) -> Strength {
    // Pulses a minute, the level of the large ones, and the gain of the most distant source.
    let ([fewest, most], [least, largest], weakest) = match defect {
        Defect::Corona => ([2500.0, 5600.0], [80.0, 150.0], 0.2),
        Defect::Floating => ([1400.0, 62_000.0], [100.0, 260.0], 0.2),
        Defect::Particle => ([2000.0, 30_000.0], [36.0, 130.0], 0.55),
        Defect::Surface | Defect::Void => ([260.0, 87_000.0], [36.0, 140.0], 0.55),
    };
    let gain = if random.chance(0.35) { random.between(weakest, 0.8) } else { 1.0 };
    let share = if random.chance(0.3) { random.log_between(0.08, 0.7) } else { 1.0 };
    Strength {
        pulses: minutes * share * random.log_between(fewest, most),
        top: level * gain * random.log_between(least, largest),
        tailed: if defect == Defect::Corona { 0.1 } else { 0.7 },
        even: 0.22,
        logarithmic: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Recording, Statistics};

    /// The least and greatest maximum, the mean of the means and the mean of the deviations.
    const TABLE_1: [(f64, f64, f64, f64); SITES] = [
        (33.0, 61.0, 0.104, 0.965),
        (30.0, 90.0, 0.829, 1.956),
        (28.0, 56.0, 0.206, 1.281),
        (48.0, 89.0, 0.282, 1.474),
    ];

    #[test]
    fn noise_has_the_papers_statistics() {
        const RECORDINGS: u32 = 200;
        for (site, (low, high, mean, deviation)) in TABLE_1.into_iter().enumerate() {
            let (mut least, mut greatest, mut means, mut deviations) = (255.0, 0.0, 0.0, 0.0);
            for seed in 0..RECORDINGS {
                let scene = Scene::at_site(site, &[], &mut Random::new(seed.into()));
                let found = Statistics::of(&Recording::Sequence(scene.sequence()));
                (least, greatest) = (found.max.min(least), found.max.max(greatest));
                means += found.mean / f64::from(RECORDINGS);
                deviations += found.std / f64::from(RECORDINGS);
            }
            assert!((low..low + 4.0).contains(&least), "{least} for {low}");
            assert!((high - 3.0..=high).contains(&greatest), "{greatest} for {high}");
            assert!((means / mean - 1.0).abs() < 0.1, "{means} for {mean}");
            assert!((deviations / deviation - 1.0).abs() < 0.1, "{deviations} for {deviation}");
        }
    }
}
