//! Fills a batch from arrays on the device, with one dispatch for each array and chunk. A copy for
//! each sample would bring a barrier for each sample.

use std::collections::HashMap;

use itertools::Itertools;

use super::dispatch::Dispatch;
use super::pipelines::BoundDispatch;
use crate::kernels::gpu::device::Gpu;
use crate::kernels::graph::DeviceError;

/// Items that a thread copies, as in the shader.
const RUN: usize = 4;

/// The samples that one port is to get.
pub struct Gathers {
    words: usize,
    chunk: usize,
    /// For each sample, the number of its array and its word there; array 0 is none.
    origins: Vec<[u32; 2]>,
    on_device: wgpu::Buffer,
    /// The arrays that the last run or the next one reads, with their numbers.
    numbers: HashMap<wgpu::Buffer, u32>,
    issued: u32,
    /// By the array's number and the chunk.
    bound: HashMap<(u32, usize), BoundDispatch>,
}

impl Gathers {
    pub fn new(gpu: &Gpu, words: usize, chunk: usize, chunks: usize) -> Result<Self, DeviceError> {
        Ok(Self {
            words,
            chunk,
            origins: vec![[0; 2]; chunk * chunks],
            on_device: gpu.allocate("origins", 8 * chunk * chunks)?,
            numbers: HashMap::new(),
            issued: 0,
            bound: HashMap::new(),
        })
    }

    /// `offset` is a multiple of the sample's length.
    pub fn add(&mut self, sample: usize, from: &wgpu::Buffer, offset: usize) {
        let number = self.numbers.entry(from.clone()).or_insert_with(|| {
            self.issued += 1;
            self.issued
        });
        self.origins[sample] = [*number, offset as u32];
    }

    /// The dispatches for all that was added since the last call. `chunks` hold the port.
    pub fn take(
        &mut self,
        gpu: &Gpu,
        chunks: &[&wgpu::Buffer],
    ) -> Result<Vec<BoundDispatch>, DeviceError> {
        let needed = self.origins.iter().enumerate().filter(|(_, origin)| origin[0] != 0);
        let needed = needed.map(|(at, origin)| (origin[0], at / self.chunk)).unique().collect_vec();
        if needed.is_empty() {
            return Ok(Vec::new());
        }
        gpu.write_bytes(&self.on_device, 0, bytemuck::cast_slice(&self.origins))?;
        self.origins.fill([0; 2]);
        // An array that its owner has dropped must not live on here.
        self.numbers.retain(|_, number| needed.iter().any(|used| used.0 == *number));
        self.bound.retain(|key, _| needed.contains(key));
        for (from, &number) in &self.numbers {
            for &key @ (_, chunk) in needed.iter().filter(|used| used.0 == number) {
                if !self.bound.contains_key(&key) {
                    let buffers = [&self.on_device, from, chunks[chunk]];
                    let bound = self.bind(gpu, number, chunk, buffers)?;
                    self.bound.insert(key, bound);
                }
            }
        }
        Ok(self.bound.values().cloned().collect())
    }

    fn bind(
        &self,
        gpu: &Gpu,
        number: u32,
        chunk: usize,
        buffers: [&wgpu::Buffer; 3],
    ) -> Result<BoundDispatch, DeviceError> {
        let (width, item) = if self.words.is_multiple_of(4) { (4, "vec4u") } else { (1, "u32") };
        let mut dispatch = Dispatch::new("gather.wgsl");
        dispatch.constant("WIDTH", width).alias("Item", item).constant("RUN", RUN);
        dispatch.param("array_number", number as usize).param("items", self.words / width);
        dispatch.param("first_sample", chunk * self.chunk);
        dispatch.each((self.words / width).div_ceil(RUN), self.chunk, 128);
        let [origins, samples, y] = buffers.map(wgpu::Buffer::as_entire_buffer_binding);
        gpu.pipelines().bind_to(dispatch, [("origins", origins), ("samples", samples), ("y", y)])
    }
}
