//! A rough model of a GPU. It only orders the variants, so that the few that get measured
//! are the promising ones.

use crate::kernels::gpu::chip::Chip;

const WARP: usize = 32;
/// In cycles.
const MEMORY_LATENCY: f32 = 600.0;

/// What a dispatch asks of the device.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub groups: usize,
    pub workgroup: usize,
    /// Of a workgroup: the bytes of its workgroup memory, and those that it moves to or from memory.
    pub workgroup_memory: usize,
    pub bytes: usize,
    /// Of a thread.
    pub registers: usize,
    pub instructions: usize,
    /// Floats loaded or stored, in workgroup memory or in memory.
    pub floats: usize,
    /// How often it waits for memory, one wait after another.
    pub waits: usize,
}

impl Demand {
    pub fn cycles(&self, chip: &Chip) -> f32 {
        let warps = self.workgroup.div_ceil(WARP);
        let registers = self.registers.min(chip.thread_registers);
        let resident = (chip.core_registers / (registers * warps * WARP))
            .min(chip.core_workgroup_memory / self.workgroup_memory.max(1))
            .min(64 / warps)
            .clamp(1, 32);
        // A core issues four warps' instructions a cycle.
        let units = [
            (warps * self.instructions) as f32 / 4.0,
            (warps * self.floats) as f32 * 0.75,
            self.bytes as f32 / 24.0,
        ];
        let busy = 0.75 * units.into_iter().fold(0.0, f32::max) + 0.25 * units.iter().sum::<f32>();
        let alone = busy.max(1.5 * self.instructions as f32) + self.waits as f32 * MEMORY_LATENCY;
        let each = self.groups.div_ceil(chip.cores);
        let [shared, in_turn] = [each as f32 * busy, each.div_ceil(resident) as f32 * alone];
        let spilling = (self.registers as f32 / registers as f32).powi(3);
        (shared.max(in_turn) + 0.3 * shared.min(in_turn)) * spilling
    }
}

/// The tile of at most `most` that covers `count` with the fewest tiles and the least surplus.
pub fn even_tile(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most))
}

/// [`even_tile`] for each of `mosts`, which ascend, without repeats.
pub fn even_tiles(count: usize, mosts: &[usize]) -> Vec<usize> {
    let mut tiles: Vec<_> = mosts.iter().map(|&most| even_tile(count, most)).collect();
    tiles.dedup();
    tiles
}
