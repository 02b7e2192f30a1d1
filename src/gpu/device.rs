//! An open device: its memory, its queue and its errors.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use wgpu::BufferUsages;

use super::adapter::Adapter;
use super::dispatch::{Dispatch, Resource};
use super::pipelines::{Bound, Pipelines};
use super::plan::Plan;
use super::program::GpuProgram;
use super::shader::TICK;
use super::tuning::Tuning;
use crate::graph::{Array, DeviceError, Executor, Graph, Program, afford_on_host};

/// Larger pieces gain no speed and only cost memory.
const LARGEST_BUFFER: u64 = 512 << 20;
/// How far the host may run ahead, so that progress is true and a stop is prompt.
const SUBMISSIONS_IN_FLIGHT: usize = 4;

/// Overrides of what the adapter would get, to try a plan as a poorer device would run it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub tuning: Option<Tuning>,
    pub limits: Option<wgpu::Limits>,
    /// The most bytes that one program may take.
    pub memory: Option<u64>,
}

/// Clones share the device.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

struct Shared {
    adapter: Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    tuning: Tuning,
    memory: Option<u64>,
    pipelines: Pipelines,
    /// The first error that wgpu reported and nobody has seen; a lost device stays.
    fault: Arc<Mutex<Option<DeviceError>>>,
    ticks: wgpu::Buffer,
    tick: Bound,
    submissions: Mutex<Submissions>,
}

#[derive(Default)]
struct Submissions {
    count: u32,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn storage(device: &wgpu::Device, label: &str, bytes: usize) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some(label),
        size: bytes.max(16) as u64,
        usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    })
}

pub(super) fn buffer_of(array: &Array) -> &wgpu::Buffer {
    array.storage.downcast_ref().expect("an array stays with the executor that made it")
}

impl Gpu {
    pub fn open(adapter: &Adapter, options: Options) -> Result<Self, DeviceError> {
        // Some drivers crash when devices are created in parallel.
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = lock(&OPENING);
        let (device, queue) =
            pollster::block_on(adapter.0.request_device(&wgpu::DeviceDescriptor {
                label: Some("ssafl"),
                required_limits: options.limits.unwrap_or_else(|| adapter.0.limits()),
                ..Default::default()
            }))
            .map_err(|error| DeviceError::Refused(error.to_string()))?;
        let fault = watch(&device);
        let pipelines = Pipelines::new(&device);
        let ticks = storage(&device, "ticks", 4);
        let mut tick = Dispatch::new(TICK);
        tick.bind("ticks", Resource::Partials);
        let tick = pipelines.bind(&[tick], |_| ticks.as_entire_buffer_binding())?.remove(0);
        let gpu = Self(Arc::new(Shared {
            adapter: adapter.clone(),
            tuning: options.tuning.unwrap_or_else(|| Tuning::of(&device.adapter_info())),
            memory: options.memory,
            submissions: Mutex::default(),
            device,
            queue,
            pipelines,
            fault,
            ticks,
            tick,
        }));
        gpu.check()?;
        Ok(gpu)
    }

    pub fn adapter(&self) -> &Adapter {
        &self.0.adapter
    }

    pub fn device(&self) -> &wgpu::Device {
        &self.0.device
    }

    /// How many shaders have been compiled.
    pub fn shaders(&self) -> usize {
        self.0.pipelines.count()
    }

    pub fn plan(&self, graph: &Graph, capacity: usize) -> Result<Plan, DeviceError> {
        Plan::new(graph, capacity, self.0.tuning, self.buffer_limit())
    }

    fn buffer_limit(&self) -> usize {
        let limits = self.0.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(LARGEST_BUFFER)
            as usize
    }

    pub(super) fn pipelines(&self) -> &Pipelines {
        &self.0.pipelines
    }

    pub(super) fn check(&self) -> Result<(), DeviceError> {
        let mut fault = lock(&self.0.fault);
        match &*fault {
            Some(lost @ DeviceError::Lost(_)) => Err(lost.clone()),
            _ => fault.take().map_or(Ok(()), Err),
        }
    }

    /// A software driver's memory is the host's.
    fn afford(&self, bytes: usize) -> Result<(), DeviceError> {
        let counted = self.0.memory.is_some() || self.0.adapter.is_software();
        if counted { afford_on_host(bytes, self.0.memory) } else { Ok(()) }
    }

    fn allocate(&self, label: &str, bytes: usize) -> Result<wgpu::Buffer, DeviceError> {
        let buffer = storage(&self.0.device, label, bytes);
        self.check().map(|()| buffer)
    }

    pub(super) fn write_buffer(
        &self,
        buffer: &wgpu::Buffer,
        offset: usize,
        values: &[f32],
    ) -> Result<(), DeviceError> {
        self.0.queue.write_buffer(buffer, 4 * offset as u64, bytemuck::cast_slice(values));
        self.check()
    }

    /// Submits `copy`'s commands, then `dispatches` in one pass.
    pub(super) fn submit(
        &self,
        copy: impl FnOnce(&mut wgpu::CommandEncoder),
        dispatches: &[Bound],
    ) -> Result<u32, DeviceError> {
        let mut encoder = self.0.device.create_command_encoder(&Default::default());
        copy(&mut encoder);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        dispatches.iter().chain([&self.0.tick]).for_each(|dispatch| dispatch.encode(&mut pass));
        drop(pass);
        let mut submissions = lock(&self.0.submissions);
        let index = self.0.queue.submit([encoder.finish()]);
        submissions.in_flight.extend(index);
        let earlier = submissions.count;
        submissions.count = earlier.wrapping_add(1);
        if submissions.in_flight.len() > SUBMISSIONS_IN_FLIGHT {
            self.wait(submissions.in_flight.pop_front())?;
        }
        self.check().map(|()| earlier)
    }

    fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<(), DeviceError> {
        let polled = self.0.device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
        self.check()?;
        polled.map(drop).map_err(|error| DeviceError::Lost(error.to_string()))
    }

    /// Waits for the device and appends the first `len` floats of `buffer` to `values`.
    pub(super) fn read_buffer(
        &self,
        buffer: &wgpu::Buffer,
        len: usize,
        values: &mut Vec<f32>,
    ) -> Result<(), DeviceError> {
        let bytes = 4 * len as u64;
        let staging = self.0.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("read back"),
            size: bytes + 4,
            usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        self.check()?;
        let copy = |encoder: &mut wgpu::CommandEncoder| {
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, bytes);
            encoder.copy_buffer_to_buffer(&self.0.ticks, 0, &staging, bytes, 4);
        };
        let submitted = self.submit(copy, &[])?;
        let (sender, receiver) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        self.wait(None)?;
        let lost = |cause: &dyn std::fmt::Display| DeviceError::Lost(cause.to_string());
        receiver.recv().map_err(|error| lost(&error))?.map_err(|error| lost(&error))?;
        let view = staging.get_mapped_range(..).map_err(|error| lost(&error))?;
        let (floats, ticks) = view.split_at(4 * len);
        if bytemuck::pod_read_unaligned::<u32>(ticks) != submitted {
            return Err(lost(&"it dropped work that it reported as finished"));
        }
        values.extend(floats.chunks_exact(4).map(bytemuck::pod_read_unaligned::<f32>));
        Ok(())
    }
}

/// Turns wgpu's errors, which would panic, into values.
fn watch(device: &wgpu::Device) -> Arc<Mutex<Option<DeviceError>>> {
    let fault = Arc::new(Mutex::new(None));
    let (on_error, on_loss) = (fault.clone(), fault.clone());
    device.on_uncaptured_error(Arc::new(move |error| {
        lock(&on_error).get_or_insert(match error {
            wgpu::Error::OutOfMemory { .. } => {
                DeviceError::OutOfMemory("an allocation failed".into())
            }
            other => DeviceError::Refused(other.to_string()),
        });
    }));
    device.set_device_lost_callback(move |reason, message| {
        *lock(&on_loss) =
            Some(DeviceError::Lost(format!("{reason:?} {message}").trim().to_lowercase()));
    });
    fault
}

impl Executor for Gpu {
    fn name(&self) -> String {
        self.0.adapter.name()
    }

    fn arithmetic(&self) -> String {
        let (adapter, tuning, limit) = (&self.0.adapter, self.0.tuning, self.buffer_limit() >> 20);
        format!("{}, {}, {tuning:?} tiles, pieces of {limit} MiB", adapter.name(), adapter.driver())
    }

    fn zeros(&self, len: usize) -> Result<Array, DeviceError> {
        self.afford(4 * len)?;
        Ok(Array { len, storage: Arc::new(self.allocate("array", 4 * len)?) })
    }

    fn write(&self, array: &Array, offset: usize, values: &[f32]) -> Result<(), DeviceError> {
        self.write_buffer(buffer_of(array), offset, values)?;
        // Staging memory is held until a submission ends, and running out of it loses the device.
        if values.len() > 1 << 18 { self.submit(|_| {}, &[]).map(drop) } else { Ok(()) }
    }

    fn read(&self, array: &Array) -> Result<Vec<f32>, DeviceError> {
        let mut values = Vec::new();
        self.read_buffer(buffer_of(array), array.len, &mut values).map(|()| values)
    }

    fn copy(&self, from: &Array, to: &Array) -> Result<(), DeviceError> {
        let (source, destination, bytes) = (buffer_of(from), buffer_of(to), 4 * from.len as u64);
        self.submit(|encoder| encoder.copy_buffer_to_buffer(source, 0, destination, 0, bytes), &[])
            .map(drop)
    }

    fn compile(
        &self,
        graph: &Graph,
        banks: &[&Array],
        capacity: usize,
    ) -> Result<Box<dyn Program>, DeviceError> {
        assert!(
            banks.iter().map(|array| array.len).eq(graph.banks.iter().copied()),
            "an array for each bank"
        );
        let plan = self.plan(graph, capacity)?;
        self.afford(plan.buffers.iter().sum())?;
        let buffers = plan.buffers.iter().map(|&bytes| self.allocate("tensor", bytes));
        let buffers = buffers.collect::<Result<_, _>>()?;
        let banks = banks.iter().map(|array| buffer_of(array).clone()).collect();
        Ok(Box::new(GpuProgram::new(self.clone(), plan, buffers, banks)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_is_dropped_in_silence_is_an_error() {
        let gpu = Gpu::open(crate::gpu::choose(None).unwrap(), Options::default()).unwrap();
        let array = gpu.upload(&[1.0; 4]).unwrap();
        assert_eq!(gpu.read(&array).unwrap(), [1.0; 4]);
        // As if a submission had been killed before its last dispatch.
        lock(&gpu.0.submissions).count += 1;
        assert!(
            matches!(gpu.read(&array), Err(DeviceError::Lost(cause)) if cause.contains("dropped"))
        );
    }
}
