//! Device time.

use std::time::Instant;

use super::Gpu;
use crate::kernels::gpu::pipelines::BoundDispatch;
use crate::kernels::gpu::planner::plan::SUBMISSION_WORK;
use crate::kernels::graph::DeviceError;

/// A time is the median of this many windows.
const WINDOWS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub micros: f64,
    /// From the second fastest window to the second slowest, as a share of the median.
    pub spread: f64,
}

impl Time {
    pub fn of(mut micros: Vec<f64>) -> Self {
        micros.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| micros[quarter * (micros.len() - 1) / 4]);
        Self { micros: median, spread: (high - low) / median }
    }
}

impl Gpu {
    /// Runs the groups in order and returns each one's microseconds: by the device's timestamps or,
    /// where it has none or they come back as zeros, by the host's clock.
    pub(in crate::kernels::gpu) fn time_each(
        &self,
        groups: &[Vec<&BoundDispatch>],
    ) -> Result<Vec<f64>, DeviceError> {
        if let Some(period) = self.timestamp_period() {
            let stamps = self.stamp(groups)?;
            if stamps.iter().all(|&[start, end]| start != 0 && end >= start) {
                let micros =
                    |&[start, end]: &[u64; 2]| (end - start) as f64 * f64::from(period) / 1e3;
                return Ok(stamps.iter().map(micros).collect());
            }
        }
        let clocked = |group: &Vec<&BoundDispatch>| {
            self.wait(None)?;
            let start = Instant::now();
            self.submit(|_| {}, group.iter().copied())?;
            self.wait(None).map(|()| start.elapsed().as_secs_f64() * 1e6)
        };
        groups.iter().map(clocked).collect()
    }

    fn stamp(&self, groups: &[Vec<&BoundDispatch>]) -> Result<Vec<[u64; 2]>, DeviceError> {
        let most = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;
        if groups.len() > most {
            return Ok([self.stamp(&groups[..most])?, self.stamp(&groups[most..])?].concat());
        }
        let (count, ty) = (2 * groups.len() as u32, wgpu::QueryType::Timestamp);
        let queries =
            self.device().create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count });
        let mut left = (0..).zip(groups).peekable();
        while left.peek().is_some() {
            let passes = |encoder: &mut wgpu::CommandEncoder| {
                let mut work = 0;
                while let Some((index, group)) = left.next_if(|_| work < SUBMISSION_WORK) {
                    let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                        query_set: &queries,
                        beginning_of_pass_write_index: Some(2 * index),
                        end_of_pass_write_index: Some(2 * index + 1),
                    });
                    let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
                    let mut pass = encoder.begin_compute_pass(&descriptor);
                    group.iter().for_each(|dispatch| dispatch.encode(&mut pass));
                    work += group.iter().map(|dispatch| dispatch.cost.work()).sum::<usize>();
                }
            };
            self.submit(passes, [])?;
        }
        let resolved = self.device().create_buffer(&wgpu::BufferDescriptor {
            label: Some("timestamps"),
            size: 8 * u64::from(count),
            usage: wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: false,
        });
        // Some drivers resolve zeros for work that has not ended.
        self.wait(None)?;
        self.submit(|encoder| encoder.resolve_query_set(&queries, 0..count, &resolved, 0), [])?;
        Ok(bytemuck::pod_collect_to_vec(&self.read_bytes(&resolved, 8 * count as usize)?()?))
    }

    /// One run of `dispatches`, from windows of about `window_micros` that repeat them.
    pub(in crate::kernels::gpu) fn time(
        &self,
        dispatches: &[&BoundDispatch],
        window_micros: f64,
    ) -> Result<Time, DeviceError> {
        let once = self.time_each(&[dispatches.to_vec(), dispatches.to_vec()])?[1];
        let repeats = (window_micros / once).clamp(1.0, 100.0) as usize;
        let windows = self.time_each(&vec![dispatches.repeat(repeats); WINDOWS])?;
        Ok(Time::of(windows.iter().map(|micros| micros / repeats as f64).collect()))
    }
}
