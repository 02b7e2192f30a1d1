// Counter-based random numbers: a value depends only on a seed and an index.

// PCG's RXS-M-XS permutation of one generator step.
fn scramble(word: u32) -> u32 {
    let state = word * 747796405u + 2891336453u;
    let mixed = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    return (mixed >> 22u) ^ mixed;
}

// Uniform in [0, 1).
fn uniform_at(seed: u32, index: i32) -> f32 {
    return f32(scramble(seed ^ scramble(u32(index))) >> 8u) * (1.0 / 16777216.0);
}

// The angle stays within ±π, where WGSL bounds the error of cos.
fn normal_at(seed: u32, index: i32) -> f32 {
    let radius = sqrt(max(-2.0 * log(1.0 - uniform_at(seed, 2 * index)), 0.0));
    return radius * cos(6.2831853 * (uniform_at(seed, 2 * index + 1) - 0.5));
}
