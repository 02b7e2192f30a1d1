//! The device as the graph's executor.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::program::GpuProgram;
use super::target::Target;
use crate::kernels::gpu::device::{Gpu, buffer_of};
use crate::kernels::gpu::planner::fit::fit;
use crate::kernels::gpu::planner::plan::Plan;
use crate::kernels::graph::{Array, Counts, DeviceError, Executor, Graph, Program};

/// By estimate, about a minute of training. Quick tuning takes some tens of CPU seconds.
const TUNED_VALUES_A_CORE: f64 = 3e8;
/// The most that one upload stages.
const UPLOAD_FLOATS: usize = 2 << 20;

impl Executor for Gpu {
    fn name(&self) -> String {
        self.adapter().name()
    }

    fn arithmetic(&self) -> String {
        let (Target { family, precision, buffer, .. }, adapter) = (*self.target(), self.adapter());
        let (name, driver, chunk) = (adapter.name(), adapter.driver(), buffer >> 20);
        format!("{name}, {driver}, {precision}, {family:?} kernels, chunks of {chunk} MiB")
    }

    fn choices(&self) -> String {
        self.measurements().in_use()
    }

    fn reuse(&self, choices: &str) {
        self.measurements().reuse(choices);
    }

    fn expect_work(&self, values: f64) {
        let repays = values > TUNED_VALUES_A_CORE * self.target().chip.cores as f64;
        self.long_job().store(repays, Ordering::Relaxed);
    }

    fn counts(&self) -> Option<Counts> {
        Some(Counts { shaders: self.shaders(), ..*self.counted() })
    }

    fn zeros(&self, len: usize) -> Result<Array, DeviceError> {
        self.afford(4 * len)?;
        Ok(Array { len, storage: Arc::new(self.allocate("array", 4 * len)?) })
    }

    fn write(&self, array: &Array, offset: usize, values: &[f32]) -> Result<(), DeviceError> {
        // Staging memory is held until a submission ends, and running out of it loses the device.
        for (at, part) in (offset..).step_by(UPLOAD_FLOATS).zip(values.chunks(UPLOAD_FLOATS)) {
            self.write_bytes(buffer_of(array), 4 * at, bytemuck::cast_slice(part))?;
            if values.len() > UPLOAD_FLOATS / 8 {
                self.submit(|_| {}, [])?;
            }
        }
        Ok(())
    }

    fn read(&self, array: &Array) -> Result<Vec<f32>, DeviceError> {
        Ok(bytemuck::pod_collect_to_vec(&self.read_bytes(buffer_of(array), 4 * array.len)?()?))
    }

    fn copy(&self, from: &Array, to: &Array, offset: usize) -> Result<(), DeviceError> {
        let (source, destination, bytes) = (buffer_of(from), buffer_of(to), 4 * from.len as u64);
        let at = 4 * offset as u64;
        self.submit(|encoder| encoder.copy_buffer_to_buffer(source, 0, destination, at, bytes), [])
            .map(drop)
    }

    fn compile(
        &self,
        graph: &Graph,
        param_buffers: &[&Array],
        capacity: usize,
    ) -> Result<Box<dyn Program>, DeviceError> {
        let load = |plan: &Plan| GpuProgram::new(self, plan.clone(), param_buffers);
        Ok(Box::new(fit(self.plan(graph, capacity)?, self.pipelines(), load)?))
    }
}
