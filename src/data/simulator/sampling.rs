//! Distributions from which the simulator draws.

use crate::kernels::Random;

pub(crate) trait Sampling {
    /// True with this probability.
    fn chance(&mut self, probability: f32) -> bool;
    /// Uniform in the logarithm, for quantities that span decades.
    fn log_between(&mut self, low: f32, high: f32) -> f32;
    /// Exponential with mean 1.
    fn exponential(&mut self) -> f32;
    /// Nearly standard normal, from four uniforms in one draw: several times cheaper, and bounded.
    fn bell(&mut self) -> f32;
    fn one_of<T: Copy>(&mut self, items: &[T]) -> T;
    /// One of the items, as often as its weight says.
    fn weighted<T: Copy>(&mut self, items: &[(f32, T)]) -> T;
}

impl Sampling for Random {
    fn chance(&mut self, probability: f32) -> bool {
        self.unit() < probability
    }

    fn log_between(&mut self, low: f32, high: f32) -> f32 {
        low * (high / low).powf(self.unit())
    }

    fn exponential(&mut self) -> f32 {
        -(1.0 - self.unit()).ln()
    }

    fn bell(&mut self) -> f32 {
        let bits = self.bits();
        let sum: u32 = (0..4).map(|part| u32::from((bits >> (16 * part)) as u16)).sum();
        (sum as f32 / 65536.0 - 2.0) * 3f32.sqrt()
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn weighted<T: Copy>(&mut self, items: &[(f32, T)]) -> T {
        let mut left = self.unit() * items.iter().map(|(weight, _)| weight).sum::<f32>();
        let chosen = items.iter().find(|(weight, _)| {
            left -= weight;
            left < 0.0
        });
        chosen.unwrap_or(&items[items.len() - 1]).1
    }
}

/// [`Sampling::exponential`] many at a time, so that their logarithms overlap in the processor.
pub(super) struct Exponentials {
    random: Random,
    drawn: [f32; 64],
    used: usize,
}

impl Exponentials {
    pub fn new(random: Random) -> Self {
        Self { random, drawn: [0.0; _], used: usize::MAX }
    }

    pub fn draw(&mut self) -> f32 {
        if self.used >= self.drawn.len() {
            self.drawn.fill_with(|| self.random.exponential());
            self.used = 0;
        }
        self.used += 1;
        self.drawn[self.used - 1]
    }
}

/// Poisson counts for a run of cells. One process runs through them all, so a cell that stays
/// empty costs no draw.
pub(super) struct Poisson {
    random: Random,
    until_next: f32,
}

impl Poisson {
    pub fn new(mut random: Random) -> Self {
        Self { until_next: random.exponential(), random }
    }

    pub fn count(&mut self, mean: f32) -> f32 {
        if mean > 4.0 {
            return ((mean + mean.sqrt() * self.random.bell() + 0.5) as u32) as f32;
        }
        let mut count = 0.0;
        self.until_next -= mean;
        while self.until_next < 0.0 {
            count += 1.0;
            self.until_next += self.random.exponential();
        }
        count
    }
}
