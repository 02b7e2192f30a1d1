//! What ops read and write: tensors, and places in parameter buffers.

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
