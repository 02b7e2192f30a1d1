//! The CPU executor: rayon, and SIMD chosen at run time.
//!
//! Work is cut into blocks by shape alone, and their sums are merged in order, so results do not
//! depend on the number of threads.

mod cursor;
mod epilogue;
mod floats;
mod matmul;
mod ops;
mod pattern;
mod prefetch;
mod program;
mod rows;
mod simd;
mod stage;
mod team;
mod workspace;

use std::sync::{Arc, Mutex};

use floats::{Floats, lock};
use rayon::prelude::*;

pub use pattern::{count_levels, gather_pattern};

use crate::kernels::graph::{Array, DeviceError, Executor, Graph, Program, afford_on_host};

/// One core cannot use all of the memory's bandwidth, so a longer copy is shared.
const COPIED_FLOATS: usize = 64 << 10;

/// Runs on rayon's current thread pool. Small batches are faster if the caller is one of its threads.
/// While a step runs, the pool's idle threads spin and do not sleep.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

impl Executor for Cpu {
    fn name(&self) -> String {
        format!("{}, {} threads", self.arithmetic(), rayon::current_num_threads())
    }

    fn arithmetic(&self) -> String {
        format!("CPU, {}", simd::name())
    }

    fn zeros(&self, len: usize) -> Result<Array, DeviceError> {
        afford_on_host(4 * len, None)?;
        Ok(Array { len, storage: Arc::new(Mutex::new(Floats::zeros(len))) })
    }

    fn write(&self, array: &Array, offset: usize, values: &[f32]) -> Result<(), DeviceError> {
        lock(array)[offset..][..values.len()]
            .par_chunks_mut(COPIED_FLOATS)
            .zip(values.par_chunks(COPIED_FLOATS))
            .for_each(|(to, from)| to.copy_from_slice(from));
        Ok(())
    }

    fn read(&self, array: &Array) -> Result<Vec<f32>, DeviceError> {
        Ok(lock(array).to_vec())
    }

    fn copy(&self, from: &Array, to: &Array, offset: usize) -> Result<(), DeviceError> {
        self.write(to, offset, &lock(from))
    }

    fn compile(
        &self,
        graph: &Graph,
        param_buffers: &[&Array],
        capacity: usize,
    ) -> Result<Box<dyn Program>, DeviceError> {
        graph.check()?;
        for (index, param_buffer) in param_buffers.iter().enumerate() {
            if param_buffers[..index]
                .iter()
                .any(|other| Arc::ptr_eq(&other.storage, &param_buffer.storage))
            {
                return Err(DeviceError::Refused(
                    "one array cannot be two parameter buffers".into(),
                ));
            }
        }
        Ok(Box::new(program::CpuProgram::new(graph, param_buffers, capacity)?))
    }
}
