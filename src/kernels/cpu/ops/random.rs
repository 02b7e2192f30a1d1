//! The random numbers of `shaders/common/random.wgsl`.

use std::f32::consts::TAU;

fn scramble(word: u32) -> u32 {
    let state = word.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let mixed = ((state >> ((state >> 28) + 4)) ^ state).wrapping_mul(277_803_737);
    (mixed >> 22) ^ mixed
}

pub fn uniform_at(seed: u32, index: usize) -> f32 {
    (scramble(seed ^ scramble(index as u32)) >> 8) as f32 / (1 << 24) as f32
}

pub fn normal_at(seed: u32, index: usize) -> f32 {
    (-2.0 * (1.0 - uniform_at(seed, 2 * index)).ln()).sqrt()
        * (TAU * (uniform_at(seed, 2 * index + 1) - 0.5)).cos()
}
