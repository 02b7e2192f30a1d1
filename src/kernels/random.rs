//! Counter-based random numbers: a value depends only on a seed and a position, so a resumed run
//! needs no generator state.

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output function.
fn scramble(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// A stream of random numbers.
#[derive(Clone, Debug)]
pub struct Random {
    key: u64,
    counter: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { key: scramble(seed.wrapping_add(GOLDEN)), counter: 0 }
    }

    /// An independent stream, the same however much of this one has been drawn.
    pub fn fork(&self, index: u64) -> Self {
        Self::new(self.key ^ scramble(index.wrapping_add(1)))
    }

    /// [`Self::fork`] by name.
    pub fn named(&self, name: &str) -> Self {
        name.bytes().fold(self.fork(0), |stream, byte| stream.fork(byte.into()))
    }

    pub fn bits(&mut self) -> u64 {
        self.counter += 1;
        scramble(self.key.wrapping_add(self.counter.wrapping_mul(GOLDEN)))
    }

    /// Uniform in `0..1`.
    pub fn unit(&mut self) -> f32 {
        (self.bits() >> 40) as f32 / (1 << 24) as f32
    }

    /// Uniform in `low..high`.
    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.unit()
    }

    /// Uniform in `0..count`.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    /// Standard normal.
    pub fn normal(&mut self) -> f32 {
        let radius = (-2.0 * (1.0 - self.unit()).ln()).sqrt();
        radius * (std::f32::consts::TAU * self.unit()).cos()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
