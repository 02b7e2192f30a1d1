//! The plain wgpu that any program has already: a device, buffers, a submission.

use std::error::Error;
use std::process::ExitCode;

use ssafl::kernels::Kernel;
use ssafl::wgpu::util::{BufferInitDescriptor, DeviceExt};
use ssafl::wgpu::{self, Buffer, BufferUsages};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const NO_ADAPTER: &str = "found no graphics adapter\nhint: install your GPU's driver, or Mesa's \
                          lavapipe (Debian and Ubuntu: apt install libvulkan1 mesa-vulkan-drivers)";

pub struct Own {
    #[allow(dead_code, reason = "only the tests choose a family")]
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

/// Runs an example on the system's adapter, with default limits and no optional feature.
pub fn on_own_device(example: impl FnOnce(&Own) -> Result) -> ExitCode {
    let Err(error) = Own::open().and_then(|own| example(&own)) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

impl Own {
    pub fn open() -> Result<Self> {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))
            .map_err(|_| NO_ADAPTER)?;
        let wgpu::AdapterInfo { name, device_type, backend, .. } = adapter.get_info();
        println!("adapter: {name} ({device_type:?}, {backend})");
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        Ok(Self { adapter, device, queue })
    }

    pub fn buffer(&self, values: &[f32]) -> Buffer {
        self.device.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(values),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        })
    }

    /// Runs the kernels in one pass, and waits for them.
    pub fn run<'a>(&self, kernels: impl IntoIterator<Item = &'a Kernel>) -> Result {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        kernels.into_iter().for_each(|kernel| kernel.encode(&mut pass));
        drop(pass);
        self.finish(encoder)
    }

    pub fn read(&self, buffer: &Buffer) -> Result<Vec<f32>> {
        let staging = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: buffer.size(),
            usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, None);
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
        self.finish(encoder)?;
        Ok(bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?))
    }

    fn finish(&self, encoder: wgpu::CommandEncoder) -> Result {
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }
}

/// Numbers between -1 and 1 with no short period.
pub fn wave(len: usize) -> Vec<f32> {
    (0..len).map(|at| (at as f64 * at as f64 * 0.7).sin() as f32).collect()
}
