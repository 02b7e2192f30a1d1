//! An instrument, its noise and its defects: all that decides a recording.

use super::defect::{Defect, Strength};
use super::emission::{Emission, Emitter};
use super::instrument::Instrument;
use super::noise::{self, Floor};
use super::sampling::Sampling;
use super::visibility::Expected;
use crate::data::{Pattern, Sequence};
use crate::kernels::Random;

/// Draws of the defects, after which the noise is taken to hide them.
const ATTEMPTS: usize = 6;

/// An instrument with the noise and the defects that it hears.
///
/// Every defect in a scene stands out from the noise and from the other defects, so that the
/// recording shows what its label says.
#[derive(Clone, Debug)]
pub struct Scene {
    instrument: Instrument,
    floor: f32,
    noise: Vec<Emission>,
    /// The one with the largest pulses first.
    sources: Vec<(Defect, Vec<Emission>)>,
    random: Random,
}

/// What is in a scene's [sequence](Scene::sequence).
#[derive(Clone, Debug)]
pub struct Truth {
    /// The level of the noise floor's upper edge; 0 if it lies below the threshold.
    pub floor: u8,
    /// The one with the largest pulses first.
    pub sources: Vec<SourceTruth>,
}

/// One defect's part in a sequence.
#[derive(Clone, Debug)]
pub struct SourceTruth {
    /// Its kind.
    pub defect: Defect,
    /// Its pulses above the floor.
    pub pulses: usize,
    /// The level of the largest.
    pub peak: u8,
    /// Their mean level.
    pub mean: f32,
    /// All its pulses, with no noise and no other source.
    pub alone: Sequence,
}

impl Scene {
    /// These defects, or noise alone, on any instrument and in any noise.
    pub fn any(defects: &[Defect], random: &mut Random) -> Self {
        loop {
            let floor = any_floor(random);
            // Heavy interference is drawn more often where it cannot hide a defect.
            let busy = if defects.is_empty() || random.chance(0.25) { 1.5 } else { 0.55 };
            let mut emitter = emitter(&floor.instrument, random);
            noise::any(&mut emitter, floor, busy);
            let quiet = Self::quiet(floor, emitter.emissions, random);
            let strength = |defect, random: &mut Random| any_strength(defect, floor, random);
            if let Some(scene) = quiet.with(defects, strength, random) {
                return scene;
            }
        }
    }

    pub(super) fn quiet(floor: Floor, noise: Vec<Emission>, random: &mut Random) -> Self {
        let (instrument, random) = (floor.instrument, Random::new(random.bits()));
        Self { instrument, floor: floor.amplitude(), noise, sources: Vec::new(), random }
    }

    /// The scene with these defects, unless its noise hides them.
    pub(super) fn with(
        &self,
        defects: &[Defect],
        strength: impl Fn(Defect, &mut Random) -> Strength,
        random: &mut Random,
    ) -> Option<Self> {
        if defects.is_empty() {
            return Some(self.clone());
        }
        let noise = Expected::of(&self.instrument, &self.noise);
        (0..ATTEMPTS).find_map(|_| {
            let discharge = |&defect: &Defect| {
                let strength = strength(defect, random);
                let mut emitter = emitter(&self.instrument, random);
                defect.discharge(&mut emitter, strength);
                (Expected::of(&self.instrument, &emitter.emissions), defect, emitter.emissions)
            };
            let mut drawn: Vec<_> = defects.iter().map(discharge).collect();
            let all = drawn.iter().fold(noise.clone(), |all, (own, ..)| all.plus(own));
            let shown = |(own, defect, _): &(Expected, _, _)| own.shows(*defect, &all);
            drawn.iter().all(shown).then(|| {
                drawn.sort_by(|a, b| b.0.height().total_cmp(&a.0.height()));
                let sources = drawn.into_iter().map(|(_, defect, own)| (defect, own)).collect();
                Self { sources, ..self.clone() }
            })
        })
    }

    /// Its defects, the one with the largest pulses first.
    pub fn defects(&self) -> Vec<Defect> {
        self.sources.iter().map(|&(defect, _)| defect).collect()
    }

    /// The noise, and then each source.
    fn parts(&self) -> impl Iterator<Item = &Vec<Emission>> {
        [&self.noise].into_iter().chain(self.sources.iter().map(|(_, own)| own))
    }

    /// Counts by amplitude and phase. They are drawn apart from the sequence, and far faster.
    pub fn pattern(&self) -> Pattern {
        let emissions: Vec<_> = self.parts().flatten().collect();
        self.instrument.pattern(&emissions, self.random.named("pattern"))
    }

    /// The peak of each cycle and phase bin.
    pub fn sequence(&self) -> Sequence {
        self.record(0..=self.sources.len())
    }

    fn record(&self, wanted: std::ops::RangeInclusive<usize>) -> Sequence {
        let parts = self.parts().enumerate().filter(|(part, _)| wanted.contains(part));
        self.instrument.sequence(parts.map(|(part, own)| (&own[..], self.random.fork(part as u64))))
    }

    /// What each source adds to [`Self::sequence`].
    pub fn truth(&self) -> Truth {
        let floor = self.instrument.level_of(self.floor);
        let source = |(part, defect)| {
            let alone = self.record(part..=part);
            let above = || alone.levels.iter().copied().filter(|&level| level > floor);
            let (pulses, sum) = (above().count(), above().map(f64::from).sum::<f64>());
            let (peak, mean) = (above().max().unwrap_or(0), (sum / pulses.max(1) as f64) as f32);
            SourceTruth { defect, pulses, peak, mean, alone }
        };
        Truth { floor, sources: (1..).zip(self.defects()).map(source).collect() }
    }
}

pub(super) fn emitter<'a>(instrument: &Instrument, random: &'a mut Random) -> Emitter<'a> {
    Emitter::new(instrument.cycles, instrument.phases, random)
}

fn any_floor(random: &mut Random) -> Floor {
    let instrument = Instrument::draw(random);
    let height = match instrument.is_logarithmic() {
        true => 0.02 + 0.5 * random.unit().powi(2),
        // A plot whose axis was fitted to a quiet recording is mostly floor.
        false if random.chance(0.05) => random.between(0.12, 0.6),
        false => random.log_between(0.006, 0.12),
    };
    let mut floor = Floor { instrument, height };
    if random.chance(0.42) {
        floor.instrument.threshold = floor.amplitude() * random.log_between(0.6, 1.7);
    }
    floor
}

fn any_strength(defect: Defect, floor: Floor, random: &mut Random) -> Strength {
    let (cycles, logarithmic) = (floor.instrument.cycles as f32, floor.instrument.is_logarithmic());
    // The fewest pulses, the most in a cycle, and the least and the most of the axis.
    let (fewest, rate, least, most) = match defect {
        Defect::Corona => (18.0, 20.0, 0.07, 1.1f32),
        Defect::Floating if random.chance(0.6) => (30.0, 20.0, 0.5, 1.3),
        Defect::Floating => (30.0, 20.0, 0.1f32, 1.0),
        Defect::Particle => (140.0, 30.0, 0.07, 1.0),
        Defect::Surface => (80.0, 40.0, 0.12, 1.1),
        Defect::Void => (40.0, 40.0, 0.06, 1.1),
    };
    let share = random.between(least.sqrt(), most.sqrt()).powi(2);
    let mut top = floor.above(share);
    if logarithmic && !matches!(defect, Defect::Corona | Defect::Floating) {
        // Their pulses range from the floor up, and seldom over more than 35 dB.
        top = top.min(floor.amplitude() * random.log_between(10.0, 56.0));
    }
    Strength {
        pulses: random.log_between(fewest, (rate * cycles).min(6e4)),
        top: top.max(floor.amplitude() * if defect == Defect::Floating { 2.5 } else { 1.7 }),
        tailed: if logarithmic { 0.15 } else { 0.35 },
        even: if share < 0.4 { 0.11 } else { 0.22 },
        logarithmic,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Recording;

    fn pulses(pattern: &Pattern, rows: std::ops::Range<usize>) -> f32 {
        pattern.counts[rows.start * pattern.phases..rows.end * pattern.phases].iter().sum()
    }

    #[test]
    fn a_pattern_has_the_counts_of_a_sequence() {
        for (seed, defect) in (0..20).zip(Defect::ALL.iter().cycle()) {
            let scene = Scene::at_site(seed % 4, &[*defect], &mut Random::new(seed as u64));
            let counted = Recording::Sequence(scene.sequence()).by_level().unwrap();
            let drawn = scene.pattern();
            for rows in [1..4, 4..16, 16..64, 64..256] {
                let [a, b] = [&counted, &drawn].map(|pattern| pulses(pattern, rows.clone()));
                // A source that comes and goes is spread over all cycles in the pattern.
                let slack = 5.0 * (a + b).sqrt() + 0.1 * a;
                assert!((a - b).abs() <= slack, "{defect:?} {seed}, levels {rows:?}: {a} and {b}");
            }
        }
    }

    #[test]
    fn the_truth_tells_each_sources_part_in_the_sequence() {
        for seed in 0..8 {
            let defects = [Defect::Particle, Defect::Floating];
            let scene = Scene::at_site(0, &defects, &mut Random::new(seed));
            let (sequence, truth) = (scene.sequence(), scene.truth());
            assert!((10..=16).contains(&truth.floor), "{}", truth.floor);
            assert!(truth.sources.iter().map(|source| source.defect).eq(scene.defects()));
            let mut overlaid = scene.record(0..=0).levels;
            for source in &truth.sources {
                assert!(source.pulses > 20 && source.mean <= f32::from(source.peak));
                assert_eq!(source.alone.levels.iter().max(), Some(&source.peak));
                overlaid.iter_mut().zip(&source.alone.levels).for_each(|(a, b)| *a = *b.max(a));
            }
            assert_eq!(overlaid, sequence.levels);
        }
    }

    #[test]
    fn corona_keeps_to_one_half_cycle_and_the_others_do_not() {
        let fuller_half = |defect, seed| {
            let scene = Scene::at_site(0, &[defect], &mut Random::new(seed));
            let mut by_phase = [0.0; 128];
            for (cell, &level) in scene.record(1..=1).levels.iter().enumerate() {
                by_phase[cell % 128] += f32::from(level > 0);
            }
            let half = |first| by_phase.iter().cycle().skip(first).take(64).sum::<f32>();
            (0..128).map(half).fold(0.0, f32::max) / by_phase.iter().sum::<f32>()
        };
        for (defect, shares) in [
            (Defect::Corona, 0.85..=1.0),
            (Defect::Floating, 0.5..=0.65),
            (Defect::Particle, 0.5..=0.55),
            (Defect::Void, 0.5..=0.65),
        ] {
            let mut found: Vec<_> = (0..9).map(|seed| fuller_half(defect, seed)).collect();
            found.sort_by(f32::total_cmp);
            assert!(shares.contains(&found[4]), "{defect:?}: {found:?}");
        }
    }

    #[test]
    fn any_scene_has_whole_counts_and_a_seed_fixes_it() {
        for seed in 0..300 {
            let defects = &[Defect::ALL[seed % 5], Defect::Corona][..seed % 3];
            let draw = || Scene::any(defects, &mut Random::new(seed as u64)).pattern();
            let pattern = draw();
            assert!(pattern.counts.iter().all(|count| *count >= 0.0 && count.fract() == 0.0));
            assert!(defects.is_empty() || pulses(&pattern, 0..pattern.rows) > 5.0, "{seed}");
            assert_eq!(pattern, draw());
        }
    }
}
