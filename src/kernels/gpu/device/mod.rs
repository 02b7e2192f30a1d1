//! An open device: its features and its memory.

mod queue;
pub mod timer;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard};

use wgpu::{BufferUsages, Features};

use crate::kernels::gpu::adapter::Adapter;
use crate::kernels::gpu::dispatch::Dispatch;
use crate::kernels::gpu::errors::{Fault, catching, lock};
use crate::kernels::gpu::options::GpuOptions;
use crate::kernels::gpu::pipelines::{BoundDispatch, Pipelines};
use crate::kernels::gpu::shader::SHADER_FILES;
use crate::kernels::gpu::target::{Matrices, Precision, Target};
use crate::kernels::gpu::tuner::measurements::Measurements;
use crate::kernels::graph::{Array, Counts, DeviceError, afford_on_host};

/// A wgpu device as an [`Executor`](crate::kernels::Executor). Clones share the device.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

struct Shared {
    adapter: Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    options: GpuOptions,
    target: Target,
    pipelines: Arc<Pipelines>,
    measurements: Measurements,
    long_job: AtomicBool,
    fault: Fault,
    ticks: wgpu::Buffer,
    tick: BoundDispatch,
    submissions: Mutex<Submissions>,
    /// The latest submission that a read has waited for.
    read_up_to: AtomicU32,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Submissions {
    count: u32,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
}

pub fn storage_buffer(
    device: &wgpu::Device,
    label: &str,
    bytes: usize,
) -> Result<wgpu::Buffer, DeviceError> {
    let descriptor = wgpu::BufferDescriptor {
        label: Some(label),
        size: bytes.max(16).next_multiple_of(4) as u64,
        usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    };
    catching(device, || device.create_buffer(&descriptor))
}

pub fn buffer_of(array: &Array) -> &wgpu::Buffer {
    array.storage.downcast_ref().expect("an array stays with the executor that made it")
}

impl Gpu {
    /// Opens a device of its own on the adapter.
    pub fn open(adapter: &Adapter, options: GpuOptions) -> Result<Self, DeviceError> {
        // Some drivers crash when devices are created in parallel.
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = lock(&OPENING);
        if let Some(what) = adapter.lacks() {
            let (name, backend) = (adapter.name(), adapter.backend());
            return Err(DeviceError::Unsupported(format!(
                "{name} does not offer {what} on {backend}"
            )));
        }
        let opened =
            pollster::block_on(adapter.0.request_device(&options.device_descriptor(&adapter.0)));
        let (device, queue) = opened.map_err(|error| DeviceError::Refused(error.to_string()))?;
        Self::on(&adapter.0, &device, &queue, options, Fault::watching(&device))
    }

    pub(in crate::kernels) fn on(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: GpuOptions,
        fault: Fault,
    ) -> Result<Self, DeviceError> {
        let (adapter, precision) = (Adapter(adapter.clone()), options.precision);
        if precision == Precision::F16 && !device.features().contains(Features::SHADER_F16) {
            return Err(DeviceError::NoHalves(adapter.name()));
        }
        let matrices =
            Matrices::of(&adapter.0, device.features()).filter(|_| precision == Precision::F16);
        let target = Target { precision, matrices, ..Target::of(device, options.family) };
        let pipelines = Arc::new(Pipelines::new(device, options.cache.clone()));
        let ticks = storage_buffer(device, "ticks", 4)?;
        // Wine does not clear the memory of a second device, which wgpu relies on.
        queue.write_buffer(&ticks, 0, &[0; 4]);
        let mut tick = Dispatch::new("tick.wgsl");
        tick.constant("WORKGROUP", 1);
        let identity = (
            adapter.name(),
            adapter.backend(),
            adapter.driver(),
            format!("{target:?}"),
            SHADER_FILES,
        );
        Ok(Self(Arc::new(Shared {
            tick: pipelines.bind_to(tick, [("ticks", ticks.as_entire_buffer_binding())])?,
            measurements: Measurements::new(options.cache.as_deref(), identity),
            submissions: Mutex::default(),
            read_up_to: AtomicU32::default(),
            counts: Mutex::default(),
            long_job: AtomicBool::default(),
            device: device.clone(),
            queue: queue.clone(),
            adapter,
            options,
            target,
            pipelines,
            fault,
            ticks,
        })))
    }

    /// Another device on the same adapter, with these limits.
    pub fn with_limits(&self, limits: wgpu::Limits) -> Result<Self, DeviceError> {
        Self::open(self.adapter(), GpuOptions { limits: Some(limits), ..self.0.options.clone() })
    }

    pub fn adapter(&self) -> &Adapter {
        &self.0.adapter
    }

    pub fn device(&self) -> &wgpu::Device {
        &self.0.device
    }

    pub fn queue(&self) -> &wgpu::Queue {
        &self.0.queue
    }

    pub fn options(&self) -> &GpuOptions {
        &self.0.options
    }

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    #[cfg(test)]
    pub(in crate::kernels) fn target_mut(&mut self) -> &mut Target {
        &mut Arc::get_mut(&mut self.0).expect("it has no clone yet").target
    }

    /// How many shaders have been compiled.
    pub fn shaders(&self) -> usize {
        self.0.pipelines.count()
    }

    pub(in crate::kernels) fn pipelines(&self) -> &Arc<Pipelines> {
        &self.0.pipelines
    }

    pub(super) fn counted(&self) -> MutexGuard<'_, Counts> {
        lock(&self.0.counts)
    }

    pub(super) fn measurements(&self) -> &Measurements {
        &self.0.measurements
    }

    /// Whether [`Tuning::Auto`](crate::kernels::Tuning::Auto) measures.
    pub(super) fn long_job(&self) -> &AtomicBool {
        &self.0.long_job
    }

    pub(super) fn check(&self) -> Result<(), DeviceError> {
        self.0.fault.check()
    }

    /// A software driver's memory is the host's.
    pub(super) fn afford(&self, bytes: usize) -> Result<(), DeviceError> {
        let budget = self.0.options.memory;
        if budget.is_some() || self.adapter().is_software() {
            afford_on_host(bytes, budget)
        } else {
            Ok(())
        }
    }

    pub(super) fn allocate(&self, label: &str, bytes: usize) -> Result<wgpu::Buffer, DeviceError> {
        let buffer = storage_buffer(&self.0.device, label, bytes);
        self.check().and(buffer)
    }
}
