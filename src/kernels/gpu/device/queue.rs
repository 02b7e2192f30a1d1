//! Submits work, waits for it and reads its results back.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Instant;

use wgpu::{BufferUsages, Features};

use super::Gpu;
use crate::kernels::gpu::errors::lock;
use crate::kernels::gpu::pipelines::BoundDispatch;
use crate::kernels::graph::DeviceError;

/// How far the host may run ahead, so that progress is true and a stop is prompt.
const SUBMISSIONS_IN_FLIGHT: usize = 8;

pub(in crate::kernels::gpu) struct Submitted {
    index: Option<wgpu::SubmissionIndex>,
    /// How many submissions came before.
    earlier: u32,
}

impl Gpu {
    pub(in crate::kernels::gpu) fn write_bytes(
        &self,
        buffer: &wgpu::Buffer,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), DeviceError> {
        self.counted().uploads += 1;
        self.0.queue.write_buffer(buffer, offset as u64, bytes);
        self.check()
    }

    /// Nanoseconds in one tick of a timestamp, if the device has them.
    pub(in crate::kernels::gpu) fn timestamp_period(&self) -> Option<f32> {
        let offered = self.0.device.features().contains(Features::TIMESTAMP_QUERY);
        offered.then(|| self.0.queue.get_timestamp_period())
    }

    /// Submits `first`'s commands, then `dispatches` in one pass.
    pub(in crate::kernels::gpu) fn submit<'b>(
        &'b self,
        first: impl FnOnce(&mut wgpu::CommandEncoder),
        dispatches: impl IntoIterator<Item = &'b BoundDispatch>,
    ) -> Result<Submitted, DeviceError> {
        let mut encoder = self.0.device.create_command_encoder(&Default::default());
        first(&mut encoder);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for dispatch in dispatches.into_iter().chain([&self.0.tick]) {
            dispatch.encode(&mut pass);
            self.counted().dispatches += 1;
        }
        drop(pass);
        let mut submissions = lock(&self.0.submissions);
        let (commands, began) = (encoder.finish(), Instant::now());
        let index = self.0.queue.submit([commands]);
        // Lavapipe returns only when it has run the submission before.
        if self.adapter().is_software() {
            self.counted().waited += began.elapsed();
        }
        submissions.in_flight.extend(index.clone());
        let earlier = submissions.count;
        submissions.count = earlier.wrapping_add(1);
        if submissions.in_flight.len() > SUBMISSIONS_IN_FLIGHT {
            self.wait(submissions.in_flight.pop_front())?;
        }
        self.check().map(|()| Submitted { index, earlier })
    }

    /// For one submission, or for all.
    pub(in crate::kernels::gpu) fn wait(
        &self,
        index: Option<wgpu::SubmissionIndex>,
    ) -> Result<(), DeviceError> {
        let wait = wgpu::PollType::Wait { submission_index: index, timeout: None };
        let (began, polled) = (Instant::now(), self.0.device.poll(wait));
        self.counted().waited += began.elapsed();
        self.check()?;
        polled.map(drop).map_err(|error| DeviceError::Lost(error.to_string()))
    }

    /// Queues a copy of the first `len` bytes of `buffer`. The result waits for them.
    pub(in crate::kernels::gpu) fn read_bytes(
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
            let waited = gpu.0.read_up_to.fetch_max(earlier, Ordering::Relaxed) < earlier;
            gpu.counted().reads += usize::from(waited);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::GpuOptions;
    use crate::kernels::graph::Executor;

    #[test]
    fn work_that_is_dropped_in_silence_is_an_error() {
        let gpu =
            Gpu::open(crate::kernels::find_adapter(None).unwrap(), GpuOptions::default()).unwrap();
        let array = gpu.upload(&[1.0; 4]).unwrap();
        assert_eq!(gpu.read(&array).unwrap(), [1.0; 4]);
        // As if a submission had been killed before its last dispatch.
        lock(&gpu.0.submissions).count += 1;
        assert!(
            matches!(gpu.read(&array), Err(DeviceError::Lost(cause)) if cause.contains("dropped"))
        );
    }
}
