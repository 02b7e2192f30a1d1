//! A plan with its buffers and bind groups, replayed every step.

use std::collections::HashMap;
use std::ops::Range;

use half::f16;
use itertools::Itertools;

use super::dispatch::{Cost, Resource};
use super::gather::Gathers;
use super::pipelines::BoundDispatch;
use crate::kernels::gpu::device::timer::Time;
use crate::kernels::gpu::device::{Gpu, buffer_of};
use crate::kernels::gpu::planner::plan::Plan;
use crate::kernels::graph::{Array, DeviceError, PendingRead, Program, Tensor};

pub struct GpuProgram {
    gpu: Gpu,
    plan: Plan,
    buffers: Vec<wgpu::Buffer>,
    param_buffers: Vec<wgpu::Buffer>,
    /// The submissions for each batch size met so far. They differ in parameters only.
    batches: HashMap<usize, Vec<Vec<BoundDispatch>>>,
    gathers: HashMap<Tensor, Gathers>,
    /// The bytes of a sample of each port.
    ports: HashMap<Tensor, usize>,
}

impl GpuProgram {
    /// Gives a plan its memory, with an array for each parameter buffer.
    pub fn new(gpu: &Gpu, plan: Plan, arrays: &[&Array]) -> Result<Self, DeviceError> {
        if !arrays.iter().map(|array| array.len).eq(plan.graph.param_buffers.iter().copied()) {
            return Err(DeviceError::InvalidGraph(
                "the arrays are not its parameter buffers".into(),
            ));
        }
        gpu.afford(plan.buffers.iter().sum())?;
        let (gpu, param_buffers) =
            (gpu.clone(), arrays.iter().map(|it| buffer_of(it).clone()).collect());
        let ports = plan.graph.ports.iter().map(|&port| (port, plan.sample_bytes(port))).collect();
        let (buffers, batches, gathers) = Default::default();
        let mut program = Self { gpu, plan, buffers, param_buffers, batches, gathers, ports };
        program.allocate_buffers()?;
        Ok(program)
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Changes to other variants for the same graph and chunks. The ports keep their values.
    pub fn replan(&mut self, plan: Plan) -> Result<(), DeviceError> {
        assert_eq!((plan.capacity, plan.chunk), (self.plan.capacity, self.plan.chunk));
        self.batches.clear();
        self.plan = plan;
        self.allocate_buffers()
    }

    fn allocate_buffers(&mut self) -> Result<(), DeviceError> {
        let mut old = std::mem::take(&mut self.buffers).into_iter();
        for &bytes in &self.plan.buffers {
            let kept = old.next().filter(|buffer| buffer.size() >= bytes as u64);
            self.buffers.push(kept.map_or_else(|| self.gpu.allocate("tensor", bytes), Ok)?);
        }
        self.prepare(self.plan.capacity)
    }

    fn prepare(&mut self, samples: usize) -> Result<(), DeviceError> {
        if self.batches.contains_key(&samples) {
            return Ok(());
        }
        assert!((1..=self.plan.capacity).contains(&samples), "a batch fits its program");
        let buffer = |resource| self.buffer(resource).as_entire_buffer_binding();
        let submissions = self.plan.submissions(samples);
        // All at once, so that every core has shaders to compile.
        self.gpu.pipelines().accesses(&submissions.concat())?;
        let bound: Result<_, _> = submissions
            .iter()
            .map(|dispatches| self.gpu.pipelines().bind(dispatches, buffer))
            .collect();
        self.gpu.check()?;
        self.batches.insert(samples, bound?);
        Ok(())
    }

    fn buffer(&self, resource: Resource) -> &wgpu::Buffer {
        match resource {
            Resource::ParamBuffer(param_buffer) => &self.param_buffers[param_buffer.0],
            _ => &self.buffers[self.plan.assigned[&resource]],
        }
    }

    fn words(&self, port: Tensor) -> usize {
        self.plan.graph.shape(port).words()
    }

    fn is_half(&self, port: Tensor) -> bool {
        self.ports[&port] < 4 * self.words(port)
    }

    fn full_batch(&self) -> impl Iterator<Item = &BoundDispatch> {
        self.batches[&self.plan.capacity].iter().flatten()
    }

    /// Fills a port's first chunk with copies of its first `samples`.
    pub fn repeat(&self, port: Tensor, samples: usize) -> Result<(), DeviceError> {
        let (buffer, sample) = (self.buffer(Resource::Tensor(port, 0)), self.ports[&port]);
        let (len, all) = (samples * sample, self.plan.chunk * sample);
        // wgpu copies only between different buffers.
        let scratch = self.gpu.allocate("repeated", len)?;
        let copies = |encoder: &mut wgpu::CommandEncoder| {
            encoder.copy_buffer_to_buffer(buffer, 0, &scratch, 0, len as u64);
            for at in (len..all).step_by(len) {
                encoder.copy_buffer_to_buffer(
                    &scratch,
                    0,
                    buffer,
                    at as u64,
                    len.min(all - at) as u64,
                );
            }
        };
        self.gpu.submit(copies, []).map(drop)
    }

    /// The least work of the steps that start at `ops`, on a full batch, and their dispatches.
    pub fn cost(&self, ops: Range<usize>) -> (Cost, usize) {
        let own = || self.full_batch().filter(|dispatch| ops.contains(&dispatch.op));
        (own().map(|dispatch| dispatch.cost).sum(), own().count())
    }

    /// Times those steps by themselves, in windows of about `window_micros`.
    pub fn time(&self, ops: Range<usize>, window_micros: f64) -> Result<Time, DeviceError> {
        let own = self.full_batch().filter(|dispatch| ops.contains(&dispatch.op)).collect_vec();
        self.gpu.time(&own, window_micros)
    }

    /// Runs a full batch, and returns the microseconds of each step by its first op.
    pub fn profile(&self) -> Result<HashMap<usize, f64>, DeviceError> {
        let steps = self.full_batch().chunk_by(|dispatch| dispatch.op);
        let (ops, groups): (Vec<_>, Vec<_>) =
            steps.into_iter().map(|(op, dispatches)| (op, dispatches.collect_vec())).unzip();
        Ok(ops.into_iter().zip(self.gpu.time_each(&groups)?).into_grouping_map().sum())
    }

    /// Returns when the device has done all that was queued.
    pub fn wait(&self) -> Result<(), DeviceError> {
        self.gpu.wait(None)
    }
}

impl Program for GpuProgram {
    fn write(
        &mut self,
        port: Tensor,
        mut first: usize,
        mut values: &[f32],
    ) -> Result<(), DeviceError> {
        while !values.is_empty() {
            let (chunk, within) = (first / self.plan.chunk, first % self.plan.chunk);
            let room = self.plan.chunk - within;
            let (now, later) = values.split_at(values.len().min(room * self.words(port)));
            let (buffer, offset) =
                (self.buffer(Resource::Tensor(port, chunk)), within * self.ports[&port]);
            if self.is_half(port) {
                let halves = now.iter().map(|&value| f16::from_f32(value).to_bits()).collect_vec();
                self.gpu.write_bytes(buffer, offset, bytemuck::cast_slice(&halves))?;
            } else {
                self.gpu.write_bytes(buffer, offset, bytemuck::cast_slice(now))?;
            }
            (first, values) = (first + room, later);
        }
        Ok(())
    }

    fn gather(
        &mut self,
        port: Tensor,
        sample: usize,
        from: &Array,
        offset: usize,
    ) -> Result<(), DeviceError> {
        if !self.gathers.contains_key(&port) {
            assert!(!self.is_half(port), "arrays hold f32");
            let (words, plan) = (self.words(port), &self.plan);
            self.gathers.insert(port, Gathers::new(&self.gpu, words, plan.chunk, plan.chunks())?);
        }
        self.gathers.entry(port).and_modify(|it| it.add(sample, buffer_of(from), offset));
        Ok(())
    }

    fn run(&mut self, samples: usize) -> Result<(), DeviceError> {
        self.prepare(samples)?;
        let mut first = Vec::new();
        for (&port, gathers) in &mut self.gathers {
            let home = |chunk| &self.buffers[self.plan.assigned[&Resource::Tensor(port, chunk)]];
            first
                .extend(gathers.take(&self.gpu, &(0..self.plan.chunks()).map(home).collect_vec())?);
        }
        for dispatches in &self.batches[&samples] {
            self.gpu.submit(|_| {}, first.iter().chain(dispatches))?;
            first.clear();
        }
        Ok(())
    }

    fn read_later(&mut self, port: Tensor, samples: usize) -> Result<PendingRead, DeviceError> {
        let chunk = |first: usize| {
            let buffer = self.buffer(Resource::Tensor(port, first / self.plan.chunk));
            self.gpu.read_bytes(buffer, self.plan.chunk.min(samples - first) * self.ports[&port])
        };
        let chunks: Vec<_> = (0..samples).step_by(self.plan.chunk).map(chunk).try_collect()?;
        let half = self.is_half(port);
        Ok(Box::new(move || {
            let bytes =
                chunks.into_iter().map(|wait| wait()).collect::<Result<Vec<_>, _>>()?.concat();
            let widened = |pair: &[u8]| f16::from_ne_bytes([pair[0], pair[1]]).to_f32();
            Ok(if half {
                bytes.chunks(2).map(widened).collect()
            } else {
                bytemuck::pod_collect_to_vec(&bytes)
            })
        }))
    }

    fn dispatches(&self) -> usize {
        self.full_batch().count()
    }

    fn bytes(&self) -> u64 {
        self.buffers.iter().chain(&self.param_buffers).map(wgpu::Buffer::size).sum()
    }
}
