//! An open device: its memory, its queue and its errors.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use wgpu::{BufferUsages, Features};

use super::adapter::Adapter;
use super::dispatch::{Dispatch, Resource};
use super::pipelines::{Bound, Pipelines};
use super::plan::Plan;
use super::program::GpuProgram;
use super::shader::TICK;
use super::target::{Matrices, Precision, Target, Tuning};
use super::variants::Choices;
use crate::graph::{Array, Bank, DeviceError, Executor, Graph, Program, afford_on_host};

/// How far the host may run ahead, so that progress is true and a stop is prompt.
const SUBMISSIONS_IN_FLIGHT: usize = 8;

/// All but the precision override what the adapter would get, to run as a poorer device would.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub precision: Precision,
    pub tuning: Option<Tuning>,
    pub limits: Option<wgpu::Limits>,
    /// The optional features that may be used.
    pub features: Option<Features>,
    /// The most bytes that one program may take.
    pub memory: Option<u64>,
}

/// Clones share the device.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>, Option<Arc<dyn Chooser>>);

/// Picks the variants of the programs that a [`Gpu`] compiles.
pub trait Chooser: Send + Sync {
    fn choose(&self, gpu: &Gpu, graph: &Graph, capacity: usize) -> Result<Choices, DeviceError>;
    /// See [`Executor::choices`].
    fn choices(&self) -> String;
    fn reuse(&self, choices: &str);
}

struct Shared {
    adapter: Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    target: Target,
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
        size: bytes.max(16).next_multiple_of(4) as u64,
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
        let offered = adapter.0.features() & options.features.unwrap_or(Features::all());
        let mut features = offered & (Features::TIMESTAMP_QUERY | Features::SUBGROUP);
        let (mut matrices, mut experiments) = (None, wgpu::ExperimentalFeatures::disabled());
        if options.precision == Precision::F16 {
            if !offered.contains(Features::SHADER_F16) {
                return Err(DeviceError::NoHalves(adapter.name()));
            }
            features |= Features::SHADER_F16;
            matrices = Matrices::of(&adapter.0, offered);
        }
        if matrices.is_some() {
            features |= Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
            // SAFETY: only `staged/matrices.wgsl` uses them, in a form that the adapter lists.
            experiments = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let (device, queue) =
            pollster::block_on(adapter.0.request_device(&wgpu::DeviceDescriptor {
                label: Some("ssafl"),
                required_features: features,
                experimental_features: experiments,
                required_limits: options.limits.unwrap_or_else(|| adapter.0.limits()),
                ..Default::default()
            }))
            .map_err(|error| DeviceError::Refused(error.to_string()))?;
        let fault = watch(&device);
        let pipelines = Pipelines::new(&device);
        let ticks = storage(&device, "ticks", 4);
        let mut tick = Dispatch::new(TICK);
        tick.bind("ticks", Resource::Bank(Bank(0)));
        let tick = pipelines.bind_to(tick, &[&ticks])?;
        let gpu = Self(
            Arc::new(Shared {
                adapter: adapter.clone(),
                target: Target {
                    precision: options.precision,
                    matrices,
                    ..Target::of(&device, options.tuning)
                },
                memory: options.memory,
                submissions: Mutex::default(),
                device,
                queue,
                pipelines,
                fault,
                ticks,
                tick,
            }),
            None,
        );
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

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// The same device, with `chooser` in place of the unmeasured variants.
    pub fn choosing(&self, chooser: impl Chooser + 'static) -> Self {
        Self(self.0.clone(), Some(Arc::new(chooser)))
    }

    pub fn plan(&self, graph: &Graph, capacity: usize) -> Result<Plan, DeviceError> {
        let chosen = self.1.as_ref().map(|chooser| chooser.choose(self, graph, capacity));
        Plan::new(graph, capacity, self.0.target, &chosen.transpose()?.unwrap_or_default())
    }

    /// Compiles the plans' shaders, on all cores.
    pub fn prepare<'a>(&self, plans: impl IntoIterator<Item = &'a Plan>) {
        let dispatches = plans.into_iter().flat_map(|plan| plan.dispatches(plan.capacity));
        self.0.pipelines.prepare(&dispatches.collect::<Vec<_>>());
    }

    /// Gives a plan its memory, with an array for each bank.
    pub fn load(&self, plan: Plan, banks: &[&Array]) -> Result<GpuProgram, DeviceError> {
        assert!(
            banks.iter().map(|array| array.len).eq(plan.graph.banks.iter().copied()),
            "an array for each bank"
        );
        self.afford(plan.buffers.iter().sum())?;
        GpuProgram::new(self.clone(), plan, banks.iter().map(|it| buffer_of(it).clone()).collect())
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

    pub(super) fn allocate(&self, label: &str, bytes: usize) -> Result<wgpu::Buffer, DeviceError> {
        let buffer = storage(&self.0.device, label, bytes);
        self.check().map(|()| buffer)
    }

    pub(super) fn write_bytes(
        &self,
        buffer: &wgpu::Buffer,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), DeviceError> {
        self.0.queue.write_buffer(buffer, offset as u64, bytes);
        self.check()
    }

    /// Nanoseconds in one tick of a timestamp, if the device has them.
    pub(super) fn timestamp_period(&self) -> Option<f32> {
        let offered = self.0.device.features().contains(Features::TIMESTAMP_QUERY);
        offered.then(|| self.0.queue.get_timestamp_period())
    }

    /// Submits `first`'s commands, then `dispatches` in one pass.
    pub(super) fn submit<'b>(
        &self,
        first: impl FnOnce(&mut wgpu::CommandEncoder),
        dispatches: impl IntoIterator<Item = &'b Bound>,
    ) -> Result<Submitted, DeviceError> {
        let mut encoder = self.0.device.create_command_encoder(&Default::default());
        first(&mut encoder);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        dispatches.into_iter().for_each(|dispatch| dispatch.encode(&mut pass));
        self.0.tick.encode(&mut pass);
        drop(pass);
        let mut submissions = lock(&self.0.submissions);
        let index = self.0.queue.submit([encoder.finish()]);
        submissions.in_flight.extend(index.clone());
        let earlier = submissions.count;
        submissions.count = earlier.wrapping_add(1);
        if submissions.in_flight.len() > SUBMISSIONS_IN_FLIGHT {
            self.wait(submissions.in_flight.pop_front())?;
        }
        self.check().map(|()| Submitted { index, earlier })
    }

    /// For one submission, or for all.
    pub(super) fn wait(&self, index: Option<wgpu::SubmissionIndex>) -> Result<(), DeviceError> {
        let wait = wgpu::PollType::Wait { submission_index: index, timeout: None };
        let polled = self.0.device.poll(wait);
        self.check()?;
        polled.map(drop).map_err(|error| DeviceError::Lost(error.to_string()))
    }

    /// Queues a copy of the first `len` bytes of `buffer`. The result waits for them.
    pub(super) fn read_bytes(
        &self,
        buffer: &wgpu::Buffer,
        len: usize,
    ) -> Result<impl FnOnce() -> Result<Vec<u8>, DeviceError> + use<>, DeviceError> {
        let staging = self.0.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("read back"),
            size: len as u64 + 4,
            usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        self.check()?;
        let copy = |encoder: &mut wgpu::CommandEncoder| {
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, len as u64);
            encoder.copy_buffer_to_buffer(&self.0.ticks, 0, &staging, len as u64, 4);
        };
        let Submitted { index, earlier } = self.submit(copy, [])?;
        let (gpu, (sender, receiver)) = (self.clone(), mpsc::channel());
        staging.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        Ok(move || {
            gpu.wait(index)?;
            let lost = |cause: &dyn std::fmt::Display| DeviceError::Lost(cause.to_string());
            receiver.recv().map_err(|error| lost(&error))?.map_err(|error| lost(&error))?;
            let view = staging.get_mapped_range(..).map_err(|error| lost(&error))?;
            let (bytes, ticks) = view.split_at(len);
            if bytemuck::pod_read_unaligned::<u32>(ticks) != earlier {
                return Err(lost(&"it dropped work that it reported as finished"));
            }
            Ok(bytes.to_vec())
        })
    }
}

pub(super) struct Submitted {
    index: Option<wgpu::SubmissionIndex>,
    /// How many submissions came before.
    earlier: u32,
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
        banks: &[&Array],
        capacity: usize,
    ) -> Result<Box<dyn Program>, DeviceError> {
        Ok(Box::new(self.load(self.plan(graph, capacity)?, banks)?))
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
