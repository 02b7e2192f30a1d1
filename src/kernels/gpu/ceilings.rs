//! What a device can do at best.

use super::dispatch::Dispatch;
use crate::kernels::gpu::device::{Gpu, buffer_of};
use crate::kernels::graph::{DeviceError, Executor};

#[derive(Clone, Copy, Debug)]
pub struct Ceilings {
    /// Of a copy, counting bytes read and written.
    pub gbps: f64,
    /// Of f32 multiply-adds, each two operations.
    pub gflops: f64,
    /// Of a dispatch with next to no work that waits for the one before it.
    pub dispatch_micros: f64,
}

impl Gpu {
    pub fn ceilings(&self) -> Result<Ceilings, DeviceError> {
        const TURNS: usize = 32;
        // Far more than any cache holds.
        let bytes = self.target().buffer.min(if self.adapter().is_software() {
            64 << 20
        } else {
            512 << 20
        });
        let seed: Vec<_> = (0..1 << 18).map(|at| (at % 251) as f32 / 256.0).collect();
        let (from, to) = (self.zeros(bytes / 4)?, self.zeros(bytes / 4)?);
        for offset in (0..bytes / 4).step_by(seed.len()) {
            self.write(&from, offset, &seed[..seed.len().min(bytes / 4 - offset)])?;
        }
        let micros = |entry, threads: usize, work: usize| {
            let mut dispatch = Dispatch::entry("roofline.wgsl", entry);
            dispatch.param("turns", TURNS).each(threads, 1, 256);
            dispatch.cost.multiply_adds = work;
            let [x, y] = [&from, &to].map(|it| buffer_of(it).as_entire_buffer_binding());
            let bound = self.pipelines().bind_to(dispatch, [("x", x), ("y", y)])?;
            Ok::<_, DeviceError>(self.time(&[&bound], 5e3)?.micros)
        };
        let threads = bytes / if self.adapter().is_software() { 4096 } else { 512 };
        let multiply_adds = threads * TURNS * 256;
        Ok(Ceilings {
            gbps: 2e-3 * bytes as f64 / micros("copy", bytes / 16, 8 * bytes)?,
            gflops: 2e-3 * multiply_adds as f64 / micros("multiply_add", threads, multiply_adds)?,
            dispatch_micros: micros("copy", 1, 0)?,
        })
    }
}
