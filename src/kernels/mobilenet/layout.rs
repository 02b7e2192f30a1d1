//! Where each parameter lies in a flat parameter buffer.
//!
//! PyTorch keeps a parameter as `[output][rest]`. A parameter buffer keeps it as `[rest][output]`, with the
//! outputs padded to a multiple of four, so that a vec4 holds four output channels.

use std::collections::HashMap;

use super::weights::{Values, Weights};
use crate::kernels::random::Random;

/// The weights lack a tensor that the network needs.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the weights have no f32 tensor {name} of shape {shape:?}")]
pub struct MissingTensor {
    /// As in PyTorch.
    pub name: String,
    /// As in PyTorch.
    pub shape: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Start {
    Constant(f32),
    /// Uniform within ± this.
    Uniform(f32),
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// As in PyTorch.
    pub shape: Vec<usize>,
    pub start: Start,
    /// A running statistic, which the optimiser must leave alone.
    pub statistic: bool,
}

impl Parameter {
    fn rest(&self) -> usize {
        self.shape[1..].iter().product()
    }

    fn padded_outputs(&self) -> usize {
        self.shape[0].next_multiple_of(4)
    }

    /// The parameter buffer position of each value, in PyTorch's order.
    fn positions(&self, offset: usize) -> impl Iterator<Item = usize> {
        let (rest, stride) = (self.rest(), self.padded_outputs());
        (0..self.shape[0])
            .flat_map(move |output| (0..rest).map(move |r| offset + r * stride + output))
    }
}

#[derive(Clone, Debug)]
pub struct Layout {
    parameters: Vec<Parameter>,
    offsets: HashMap<String, usize>,
    /// The floats before the running statistics.
    pub trained: usize,
    pub len: usize,
}

impl Layout {
    /// Keeps the order, except that the statistics go last.
    pub fn new(mut parameters: Vec<Parameter>) -> Self {
        parameters.sort_by_key(|parameter| parameter.statistic);
        let (mut offsets, mut trained, mut len) = (HashMap::new(), 0, 0);
        for parameter in &parameters {
            offsets.insert(parameter.name.clone(), len);
            len += parameter.rest() * parameter.padded_outputs();
            if !parameter.statistic {
                trained = len;
            }
        }
        Self { parameters, offsets, trained, len }
    }

    pub fn offset(&self, name: &str) -> usize {
        self.offsets[name]
    }

    /// Fresh weights. Each tensor depends only on the stream and its name.
    pub fn initial(&self, random: &Random) -> Weights {
        let fresh = |parameter: &Parameter| {
            let mut random = random.named(&parameter.name);
            let values = (0..parameter.shape.iter().product()).map(|_| match parameter.start {
                Start::Constant(value) => value,
                Start::Uniform(bound) => random.between(-bound, bound),
            });
            (
                parameter.name.clone(),
                Values { shape: parameter.shape.clone(), values: values.collect() },
            )
        };
        Weights(self.parameters.iter().map(fresh).collect())
    }

    pub fn pack(&self, weights: &Weights) -> Result<Vec<f32>, MissingTensor> {
        let mut param_buffer = vec![0.0; self.len];
        for parameter in &self.parameters {
            let Parameter { name, shape, .. } = parameter;
            let found = weights
                .0
                .get(name)
                .filter(|found| found.shape == *shape)
                .ok_or_else(|| MissingTensor { name: name.clone(), shape: shape.clone() })?;
            parameter
                .positions(self.offset(name))
                .zip(&found.values)
                .for_each(|(at, &value)| param_buffer[at] = value);
        }
        Ok(param_buffer)
    }

    /// Those of `weights` that it has a place for; all of them must be there.
    pub fn select(&self, weights: &Weights) -> Result<Weights, MissingTensor> {
        Ok(self.unpack(&self.pack(weights)?))
    }

    pub fn unpack(&self, param_buffer: &[f32]) -> Weights {
        let named = |parameter: &Parameter| {
            let values = parameter
                .positions(self.offset(&parameter.name))
                .map(|at| param_buffer[at])
                .collect();
            (parameter.name.clone(), Values { shape: parameter.shape.clone(), values })
        };
        Weights(self.parameters.iter().map(named).collect())
    }
}
