//! A plan with its buffers and bind groups, replayed every step.

use std::collections::HashMap;

use super::device::{Gpu, buffer_of};
use super::dispatch::Resource;
use super::pipelines::Bound;
use super::plan::Plan;
use crate::graph::{Array, DeviceError, Program, Tensor};

pub struct GpuProgram {
    gpu: Gpu,
    plan: Plan,
    buffers: Vec<wgpu::Buffer>,
    banks: Vec<wgpu::Buffer>,
    /// The submissions for each batch size met so far. They differ in parameters only.
    batches: HashMap<usize, Vec<Vec<Bound>>>,
    gathers: Vec<Gather>,
}

struct Gather {
    port: Tensor,
    sample: usize,
    from: wgpu::Buffer,
    offset: usize,
}

impl GpuProgram {
    pub fn new(
        gpu: Gpu,
        plan: Plan,
        buffers: Vec<wgpu::Buffer>,
        banks: Vec<wgpu::Buffer>,
    ) -> Result<Self, DeviceError> {
        let mut program =
            Self { gpu, plan, buffers, banks, batches: HashMap::new(), gathers: Vec::new() };
        program.prepare(program.plan.capacity)?;
        Ok(program)
    }

    fn prepare(&mut self, samples: usize) -> Result<(), DeviceError> {
        if self.batches.contains_key(&samples) {
            return Ok(());
        }
        assert!((1..=self.plan.capacity).contains(&samples), "a batch fits its program");
        let buffer = |resource| self.buffer(resource).as_entire_buffer_binding();
        let submissions = self.plan.submissions(samples);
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
            Resource::Bank(bank) => &self.banks[bank.0],
            _ => &self.buffers[self.plan.homes[&resource]],
        }
    }

    fn words(&self, port: Tensor) -> usize {
        self.plan.graph.shape(port).words()
    }

    /// The buffer that holds a sample of a port, and the word at which the sample starts.
    fn locate(&self, port: Tensor, sample: usize) -> (&wgpu::Buffer, usize) {
        let buffer = self.buffer(Resource::Tensor(port, sample / self.plan.piece));
        (buffer, sample % self.plan.piece * self.words(port))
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
            let room = self.plan.piece - first % self.plan.piece;
            let (now, later) = values.split_at(values.len().min(room * self.words(port)));
            let (buffer, offset) = self.locate(port, first);
            self.gpu.write_buffer(buffer, offset, now)?;
            (first, values) = (first + room, later);
        }
        Ok(())
    }

    fn gather(&mut self, port: Tensor, sample: usize, from: &Array, offset: usize) {
        self.gathers.push(Gather { port, sample, from: buffer_of(from).clone(), offset });
    }

    fn run(&mut self, samples: usize) -> Result<(), DeviceError> {
        self.prepare(samples)?;
        for (index, dispatches) in self.batches[&samples].iter().enumerate() {
            let copy = |encoder: &mut wgpu::CommandEncoder| {
                for gather in self.gathers.iter().filter(|_| index == 0) {
                    let (buffer, offset) = self.locate(gather.port, gather.sample);
                    let [from, to, bytes] = [gather.offset, offset, self.words(gather.port)]
                        .map(|words| 4 * words as u64);
                    encoder.copy_buffer_to_buffer(&gather.from, from, buffer, to, bytes);
                }
            };
            self.gpu.submit(copy, dispatches)?;
        }
        self.gathers.clear();
        Ok(())
    }

    fn read(&mut self, port: Tensor, samples: usize) -> Result<Vec<f32>, DeviceError> {
        let mut values = Vec::new();
        for first in (0..samples).step_by(self.plan.piece) {
            let len = self.plan.piece.min(samples - first) * self.words(port);
            self.gpu.read_buffer(self.locate(port, first).0, len, &mut values)?;
        }
        Ok(values)
    }

    fn dispatches(&self) -> usize {
        self.batches[&self.plan.capacity].iter().map(Vec::len).sum()
    }

    fn bytes(&self) -> u64 {
        self.buffers.iter().chain(&self.banks).map(wgpu::Buffer::size).sum()
    }
}
