//! What the augmentation ops read: patterns, and each sample's draw.

/// A pattern counts pulses per this many cycles, and reaches 1 at one pulse a cycle.
pub const PATTERN_CYCLES: f32 = 3600.0;
/// The amplitude levels of a sequence.
pub const LEVELS: usize = 256;

/// One sample's draw of the augmentations, as the augmentation ops read it.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct AugmentParams {
    /// The circular phase shift, in columns.
    pub shift: u32,
    /// The amplitude factor; results are capped at full scale.
    pub scale: f32,
    /// Where the zeroed cycles start and how many they are, as shares of the recording.
    pub crop_start: f32,
    pub crop_share: f32,
    /// σ of both the added and the multiplied Gaussian noise, on amplitudes of 0..1.
    pub noise: f32,
    pub seed: u32,
    /// 1 reverses the phase before the shift. This and the rest apply to patterns alone.
    pub mirror: u32,
    /// What each pulse counts for.
    pub weight: f32,
    /// The rows below this one end up empty, as under a detector's threshold.
    pub lowest_row: u32,
}

impl AugmentParams {
    pub const WORDS: usize = size_of::<Self>() / 4;
    pub const NONE: Self = Self {
        shift: 0,
        scale: 1.0,
        crop_start: 0.0,
        crop_share: 0.0,
        noise: 0.0,
        seed: 0,
        mirror: 0,
        weight: 1.0,
        lowest_row: 0,
    };
}
