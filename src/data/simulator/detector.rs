//! The acquisition system: it keeps the peak of each cycle and phase bin, in eight bits.

use super::{CYCLES, PHASES};
use crate::data::Sequence;
use crate::kernels::Random;

pub(super) struct Detector {
    levels: Vec<u8>,
    /// How far the phase reference is off, in degrees.
    pub offset: f32,
}

impl Detector {
    /// A monitor rarely has the busbar's own voltage as its reference, so any offset occurs.
    pub fn new(random: &mut Random) -> Self {
        Self { levels: vec![0; CYCLES * PHASES], offset: random.between(0.0, 360.0) }
    }

    /// A pulse at a phase of the true voltage. Levels above 255 clip.
    pub fn pulse(&mut self, cycle: usize, degrees: f32, level: f32) {
        let bin = ((degrees + self.offset) * (PHASES as f32 / 360.0)).floor() as isize;
        self.cell(cycle * PHASES + bin.rem_euclid(PHASES as isize) as usize, level.ceil() as u8);
    }

    pub fn cell(&mut self, cell: usize, level: u8) {
        self.levels[cell] = self.levels[cell].max(level);
    }

    pub fn finish(self) -> Sequence {
        Sequence { cycles: CYCLES, phases: PHASES, levels: self.levels }
    }
}

/// Uniform in the logarithm, for quantities that span decades.
pub(super) fn log_between(random: &mut Random, low: f32, high: f32) -> f32 {
    random.between(low.ln(), high.ln()).exp()
}

/// Exponential with mean 1.
pub(super) fn exponential(random: &mut Random) -> f32 {
    -(1.0 - random.unit()).ln()
}

/// Nearly standard normal, from four uniforms in one draw: several times cheaper, and bounded.
pub(super) fn bell(random: &mut Random) -> f32 {
    let bits = random.bits();
    let sum: u32 = (0..4).map(|part| u32::from((bits >> (16 * part)) as u16)).sum();
    (sum as f32 / 65536.0 - 2.0) * 3f32.sqrt()
}
