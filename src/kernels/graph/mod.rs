//! A step as data: tensors, flat parameter buffers of parameters and a list of ops, for an executor to lower
//! once and replay.

mod adam;
mod augment;
mod backward;
mod describe;
mod executor;
mod forward;
mod host_memory;
mod op;
mod options;
mod shelves;
mod uses;

pub use adam::*;
pub use augment::*;
pub use executor::{Array, DeviceError, Executor, Later, Program};
pub use forward::{Conv, ConvKind, Mode};
pub use host_memory::afford_on_host;
pub use op::*;
pub use options::*;
pub use shelves::Shelves;

/// One sample's extent. Channels come in fours, except in the network's input and in raw words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Shape {
    pub const fn new(height: usize, width: usize, channels: usize) -> Self {
        Self { height, width, channels }
    }

    pub const fn vector(channels: usize) -> Self {
        Self::new(1, 1, channels)
    }

    /// The words that hold `count` packed bytes.
    pub const fn bytes(count: usize) -> Self {
        Self::vector(count.div_ceil(4))
    }

    pub const fn pixels(&self) -> usize {
        self.height * self.width
    }

    /// 32-bit words in one sample.
    pub const fn words(&self) -> usize {
        self.pixels() * self.channels
    }
}

/// A value that every sample of the batch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tensor(pub usize);

/// A flat array that outlives a step: weights, gradients, moments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ParamBuffer(pub usize);

impl ParamBuffer {
    pub fn at(self, offset: usize) -> Param {
        Param { param_buffer: self, offset }
    }
}

/// A place in a parameter buffer, in floats; a multiple of four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub param_buffer: ParamBuffer,
    pub offset: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub shapes: Vec<Shape>,
    /// The length of each parameter buffer.
    pub param_buffers: Vec<usize>,
    pub ops: Vec<Op>,
    /// Tensors that the host writes or reads. An executor may reuse the memory of the others.
    pub ports: Vec<Tensor>,
    /// Where gradients go, at their parameters' offsets.
    pub gradients: Option<ParamBuffer>,
    /// Whether layers that learn normalise by their running statistics, and leave those as they are.
    pub frozen_norms: bool,
    /// The layer that some weights, or their gradient, belong to. For people.
    pub names: Vec<(Param, String)>,
}

impl Graph {
    pub fn tensor(&mut self, shape: Shape) -> Tensor {
        self.shapes.push(shape);
        Tensor(self.shapes.len() - 1)
    }

    /// A new tensor that the host writes or reads.
    pub fn port(&mut self, shape: Shape) -> Tensor {
        let tensor = self.tensor(shape);
        self.expose(tensor)
    }

    /// Lets the host read `tensor` after a run.
    pub fn expose(&mut self, tensor: Tensor) -> Tensor {
        self.ports.push(tensor);
        tensor
    }

    pub fn param_buffer(&mut self, len: usize) -> ParamBuffer {
        self.param_buffers.push(len);
        ParamBuffer(self.param_buffers.len() - 1)
    }

    pub fn shape(&self, tensor: Tensor) -> Shape {
        self.shapes[tensor.0]
    }

    /// A new tensor of `other`'s shape.
    pub fn like(&mut self, other: Tensor) -> Tensor {
        self.tensor(self.shape(other))
    }

    /// How many neighbouring samples belong together, so that no split may part them.
    pub fn sample_group(&self) -> usize {
        if self.ops.iter().any(|op| matches!(op, Op::CrossedMse { .. })) { 2 } else { 1 }
    }
}
