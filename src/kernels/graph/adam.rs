//! Adam's constants, and its numbers for a step.

/// Adam's β1, β2 and ε, as in PyTorch.
pub const ADAM_BETAS: [f64; 2] = [0.9, 0.999];
pub const ADAM_EPSILON: f32 = 1e-8;

/// Adam's numbers for one step, computed on the host.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct AdamStep {
    /// η / (1 - β1^t)
    pub rate: f32,
    /// 1 / sqrt(1 - β2^t)
    pub correction: f32,
    pub weight_decay: f32,
    /// 1 - τ
    pub target_rate: f32,
}

impl AdamStep {
    pub const WORDS: usize = size_of::<Self>() / 4;

    /// `step` counts from 1.
    pub fn new(step: u64, rate: f64, weight_decay: f64, tau: f64) -> Self {
        let [first, second] = ADAM_BETAS.map(|beta| 1.0 - beta.powf(step as f64));
        Self {
            rate: (rate / first) as f32,
            correction: second.sqrt().recip() as f32,
            weight_decay: weight_decay as f32,
            target_rate: (1.0 - tau) as f32,
        }
    }
}
