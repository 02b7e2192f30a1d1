//! The device as the graph's executor.

use std::sync::Arc;

use super::{Gpu, buffer_of};
use crate::kernels::gpu::target::Target;
use crate::kernels::graph::{Array, DeviceError, Executor, Graph, Program};

impl Executor for Gpu {
    fn name(&self) -> String {
        self.0.adapter.name()
    }

    fn arithmetic(&self) -> String {
        let (Target { tuning, precision, buffer, .. }, adapter) = (self.0.target, &self.0.adapter);
        let (name, driver, piece) = (adapter.name(), adapter.driver(), buffer >> 20);
        format!("{name}, {driver}, {precision}, {tuning:?} tiles, pieces of {piece} MiB")
    }

    fn choices(&self) -> String {
        self.1.as_ref().map(|chooser| chooser.choices()).unwrap_or_default()
    }

    fn reuse(&self, choices: &str) {
        self.1.iter().for_each(|chooser| chooser.reuse(choices));
    }

    fn zeros(&self, len: usize) -> Result<Array, DeviceError> {
        self.afford(4 * len)?;
        Ok(Array { len, storage: Arc::new(self.allocate("array", 4 * len)?) })
    }

    fn write(&self, array: &Array, offset: usize, values: &[f32]) -> Result<(), DeviceError> {
        self.write_bytes(buffer_of(array), 4 * offset, bytemuck::cast_slice(values))?;
        // Staging memory is held until a submission ends, and running out of it loses the device.
        if values.len() > 1 << 18 { self.submit(|_| {}, []).map(drop) } else { Ok(()) }
    }

    fn read(&self, array: &Array) -> Result<Vec<f32>, DeviceError> {
        Ok(bytemuck::pod_collect_to_vec(&self.read_bytes(buffer_of(array), 4 * array.len)?()?))
    }

    fn copy(&self, from: &Array, to: &Array) -> Result<(), DeviceError> {
        let (source, destination, bytes) = (buffer_of(from), buffer_of(to), 4 * from.len as u64);
        self.submit(|encoder| encoder.copy_buffer_to_buffer(source, 0, destination, 0, bytes), [])
            .map(drop)
    }

    fn compile(
        &self,
        graph: &Graph,
        param_buffers: &[&Array],
        capacity: usize,
    ) -> Result<Box<dyn Program>, DeviceError> {
        Ok(Box::new(self.load(self.plan(graph, capacity)?, param_buffers)?))
    }
}
