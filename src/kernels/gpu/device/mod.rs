//! An open device: its features, its memory and its errors.

mod executor;
mod queue;

use std::sync::{Arc, Mutex, MutexGuard};

use wgpu::{BufferUsages, Features};

use self::queue::Submissions;
use crate::kernels::gpu::adapter::Adapter;
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::pipelines::{Bound, Pipelines};
use crate::kernels::gpu::plan::Plan;
use crate::kernels::gpu::program::GpuProgram;
use crate::kernels::gpu::shader::TICK;
use crate::kernels::gpu::target::{KernelFamily, Matrices, Precision, Target};
use crate::kernels::gpu::variants::Choices;
use crate::kernels::graph::{Array, DeviceError, Graph, ParamBuffer, afford_on_host};

/// All but the precision override what the adapter would get, to run as a poorer device would.
#[derive(Clone, Debug, Default)]
pub struct GpuOptions {
    pub precision: Precision,
    pub tuning: Option<KernelFamily>,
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
    /// See [`crate::kernels::graph::Executor::choices`].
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

pub(in crate::kernels::gpu) fn buffer_of(array: &Array) -> &wgpu::Buffer {
    array.storage.downcast_ref().expect("an array stays with the executor that made it")
}

impl Gpu {
    pub fn open(adapter: &Adapter, options: GpuOptions) -> Result<Self, DeviceError> {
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
        tick.bind("ticks", Resource::ParamBuffer(ParamBuffer(0)));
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

    /// Gives a plan its memory, with an array for each parameter buffer.
    pub fn load(&self, plan: Plan, param_buffers: &[&Array]) -> Result<GpuProgram, DeviceError> {
        assert!(
            param_buffers.iter().map(|array| array.len).eq(plan
                .graph
                .param_buffers
                .iter()
                .copied()),
            "an array for each parameter buffer"
        );
        self.afford(plan.buffers.iter().sum())?;
        GpuProgram::new(
            self.clone(),
            plan,
            param_buffers.iter().map(|it| buffer_of(it).clone()).collect(),
        )
    }

    pub(in crate::kernels::gpu) fn pipelines(&self) -> &Pipelines {
        &self.0.pipelines
    }

    pub(in crate::kernels::gpu) fn check(&self) -> Result<(), DeviceError> {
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

    pub(in crate::kernels::gpu) fn allocate(
        &self,
        label: &str,
        bytes: usize,
    ) -> Result<wgpu::Buffer, DeviceError> {
        let buffer = storage(&self.0.device, label, bytes);
        self.check().map(|()| buffer)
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
