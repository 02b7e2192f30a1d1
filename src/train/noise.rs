//! Made-up noise to lay under recordings. A site has few recordings of noise, and their floor tells
//! which instrument made them, so training varies it until the network cannot lean on it.

use std::f32::consts::TAU;

use crate::kernels::{LEVELS, PATTERN_CYCLES, Random, gather_pattern};

/// The shares of floors that swell with the voltage, and that have interference above them.
const SWELLING: f32 = 0.4;
const INTERFERED: f32 = 0.7;

#[derive(Clone, Debug)]
pub struct Noise {
    picture: bool,
    random: Random,
}

impl Noise {
    /// As a picture shows noise, or else as counted pulses do.
    pub fn new(picture: bool, random: &mut Random) -> Self {
        Self { picture, random: Random::new(random.bits()) }
    }

    pub fn pattern(&self, height: usize, width: usize) -> Vec<f32> {
        let (mut pattern, random) = (vec![0.0; height * width], &mut self.random.clone());
        if self.picture {
            band(&mut pattern, width, random);
            return pattern;
        }
        let mut counts = floor(width, random);
        if random.unit() < INTERFERED {
            interfere(&mut counts, width, random);
        }
        gather_pattern(&counts, PATTERN_CYCLES as usize, width, &mut pattern);
        pattern
    }
}

/// Uniform in the logarithm.
fn decades(random: &mut Random, low: f32, high: f32) -> f32 {
    low * (high / low).powf(random.unit())
}

/// A whole number with about the mean and the variance of Poisson's.
fn count(mean: f32, random: &mut Random) -> f32 {
    let scatter = if mean < 1.0 { 0.0 } else { mean.sqrt() * random.between(-1.7, 1.7) };
    (mean + scatter + random.unit()).floor().max(0.0)
}

/// Counts by level and column of small pulses, ever rarer with their level.
fn floor(width: usize, random: &mut Random) -> Vec<f32> {
    let swell = if random.unit() < SWELLING { random.between(0.3, 1.0) } else { 0.0 };
    let swells = (1 + random.below(2)) as f32;
    let pulses = decades(random, 2e3, if swell > 0.0 { 1e4 } else { 2e5 }) / width as f32;
    let fall = (-1.0 / random.between(1.0, 4.0)).exp();
    let mut counts = vec![0.0; LEVELS * width];
    for column in 0..width {
        let wave = (TAU * swells * column as f32 / width as f32).cos();
        let first = pulses * (1.0 - fall) * (1.0 + swell * wave);
        let means = std::iter::successors(Some(first), |mean| Some(mean * fall));
        for (level, mean) in (1..LEVELS).zip(means.take_while(|&mean| mean > 1e-3)) {
            counts[level * width + column] = count(mean, random);
        }
    }
    counts
}

/// Pulses of about one level: at any phase, as from a transmitter, or in evenly spaced spikes, as
/// from power electronics.
fn interfere(counts: &mut [f32], width: usize, random: &mut Random) {
    let (level, spread) = (decades(random, 8.0, 80.0), random.between(0.03, 0.3));
    let (spikes, first, blur) = (2 * random.below(4), random.unit(), random.between(0.0, 0.008));
    for _ in 0..decades(random, 50.0, 1500.0) as usize {
        let turn = match spikes {
            0 => random.unit(),
            _ => 1.0 + first + random.below(spikes) as f32 / spikes as f32 + blur * random.normal(),
        };
        let level = (level * (1.0 + spread * random.normal())) as usize;
        counts[level.min(LEVELS - 1) * width + (turn * width as f32) as usize % width] += 1.0;
    }
}

/// A solid band that begins at the instrument's threshold, with a fringe of dots above it.
fn band(pattern: &mut [f32], width: usize, random: &mut Random) {
    let height = (pattern.len() / width) as f32;
    let bottom = random.between(0.0, 0.15) * height;
    let top = bottom + decades(random, 0.015, 0.2) * height;
    let (fringe, ink) = (decades(random, 0.003, 0.04) * height, random.between(0.6, 1.0));
    for (row, line) in pattern.chunks_mut(width).enumerate().skip(bottom as usize) {
        let density = ((top - row as f32) / fringe).exp();
        // A cell is the mean of several of the picture's dots.
        line.fill_with(|| ink * (0..3).filter(|_| random.unit() < density).count() as f32 / 3.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_stays_low_and_is_never_the_same() {
        let mut random = Random::new(1);
        for (picture, width) in [(false, 16), (false, 100), (true, 16), (true, 100)] {
            let mut earlier = Vec::new();
            for _ in 0..50 {
                let pattern = Noise::new(picture, &mut random).pattern(64, width);
                assert!(pattern.iter().all(|value| (0.0..1.2).contains(value)));
                let [low, high] = [0, 1]
                    .map(|half| pattern[half * 32 * width..][..32 * width].iter().sum::<f32>());
                assert!(low > high && pattern != earlier, "{low} below {high}");
                earlier = pattern;
            }
        }
    }
}
