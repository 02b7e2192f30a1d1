//! Where each parameter lies in a flat parameter buffer.
//!
//! PyTorch keeps a parameter as `[output][rest]`. A parameter buffer keeps it as `[rest][output]`, with the
//! outputs padded to a multiple of four, so that a vec4 holds four output channels.

use std::collections::HashMap;

use itertools::iproduct;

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
    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn rest(&self) -> usize {
        self.shape[1..].iter().product()
    }

    fn padded_outputs(&self) -> usize {
        self.shape[0].next_multiple_of(4)
    }

    /// Visits each value's position in PyTorch's order and in the parameter buffer's. It goes by
    /// squares, so that both sides use whole cache lines.
    fn positions(&self, mut visit: impl FnMut(usize, usize)) {
        const SIDE: usize = 16;
        let (outputs, rest, stride) = (self.shape[0], self.rest(), self.padded_outputs());
        for (top, left) in iproduct!((0..outputs).step_by(SIDE), (0..rest).step_by(SIDE)) {
            for r in left..rest.min(left + SIDE) {
                for output in top..outputs.min(top + SIDE) {
                    visit(output * rest + r, r * stride + output);
                }
            }
        }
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
            let values = (0..parameter.len()).map(|_| match parameter.start {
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
                .filter(|found| found.shape == *shape && found.values.len() == parameter.len())
                .ok_or_else(|| MissingTensor { name: name.clone(), shape: shape.clone() })?;
            let own = &mut param_buffer[self.offset(name)..];
            parameter.positions(|from, to| own[to] = found.values[from]);
        }
        Ok(param_buffer)
    }

    /// Those of `weights` that it has a place for; all of them must be there.
    pub fn select(&self, weights: &Weights) -> Result<Weights, MissingTensor> {
        Ok(self.unpack(&self.pack(weights)?))
    }

    pub fn unpack(&self, param_buffer: &[f32]) -> Weights {
        let named = |parameter: &Parameter| {
            let own = &param_buffer[self.offset(&parameter.name)..];
            let mut values = vec![0.0; parameter.len()];
            parameter.positions(|to, from| values[to] = own[from]);
            (parameter.name.clone(), Values { shape: parameter.shape.clone(), values })
        };
        Weights(self.parameters.iter().map(named).collect())
    }
}
