//! The table of kernel cases: small graphs on awkward shapes, with seeded contents.

mod table;

use std::collections::HashMap;

pub use table::{long_sums, table};

use crate::graph::*;
use crate::random::Random;

/// Floats of NaN around every parameter, and samples of NaN after the batch.
const GUARD: usize = 4;
const GUARD_SAMPLES: usize = 2;

pub struct Case {
    pub name: String,
    pub graph: Graph,
    pub samples: usize,
    pub banks: Vec<Vec<f32>>,
    pub inputs: HashMap<Tensor, Vec<f32>>,
    random: Random,
}

/// Everything on the device after a run. Each tensor ends with its guard samples.
pub struct Contents {
    pub banks: Vec<Vec<f32>>,
    pub tensors: Vec<Vec<f32>>,
}

impl Case {
    /// The bank of the layers' parameters.
    pub const WEIGHTS: Bank = Bank(0);

    pub fn new(name: impl Into<String>, samples: usize) -> Self {
        let name = name.into();
        let random = Random::new(0).named(&name);
        let mut case = Self {
            name,
            graph: Graph::default(),
            samples,
            banks: Vec::new(),
            inputs: HashMap::new(),
            random,
        };
        case.bank(vec![f32::NAN; GUARD]);
        case
    }

    pub fn uniform(&mut self, len: usize, low: f32, high: f32) -> Vec<f32> {
        (0..len).map(|_| self.random.between(low, high)).collect()
    }

    pub fn bank(&mut self, values: Vec<f32>) -> Bank {
        let bank = self.graph.bank(values.len());
        self.banks.push(values);
        bank
    }

    pub fn given(&mut self, shape: Shape, values: Vec<f32>) -> Tensor {
        let tensor = self.graph.port(shape);
        self.inputs.insert(tensor, values);
        tensor
    }

    /// Wide enough to reach every branch of every activation.
    pub fn input(&mut self, shape: Shape) -> Tensor {
        let values = self.uniform(shape.words() * self.samples, -4.0, 4.0);
        self.given(shape, values)
    }

    /// Appends `values` and a guard to the weights, and returns their offset.
    pub fn parameter(&mut self, values: &[f32]) -> usize {
        let bank = &mut self.banks[Self::WEIGHTS.0];
        let offset = bank.len();
        bank.extend(values.iter().chain(&[f32::NAN; GUARD]));
        self.graph.banks[Self::WEIGHTS.0] = bank.len();
        offset
    }

    /// A layer with random parameters and either a batch norm or a bias.
    pub fn layer(
        &mut self,
        input: View,
        filter: Filter,
        channels: usize,
        normed: bool,
        activation: Activation,
    ) -> Conv {
        let fan = match filter {
            Filter::Pointwise => self.graph.shape(input.tensor).channels,
            Filter::Depthwise(window) => window.size.pow(2),
        };
        let (bank, bound) = (Self::WEIGHTS, 2.0 / (fan as f32).sqrt());
        let values = self.uniform((fan + usize::from(!normed)) * channels, -bound, bound);
        let weights = bank.at(self.parameter(&values));
        let affine = if normed {
            let affine =
                [self.uniform(channels, 1.0, 3.0), self.uniform(channels, -1.0, 1.0)].concat();
            let running =
                [self.uniform(channels, -1.0, 1.0), self.uniform(channels, 2.0, 8.0)].concat();
            Affine::Folded(Norm {
                bank,
                affine: self.parameter(&affine),
                running: self.parameter(&running),
            })
        } else {
            Affine::Bias(bank.at(weights.offset + fan * channels))
        };
        Conv { filter, channels, weights, affine, activation, residual: None }
    }

    /// Ends with a loss that gives every element of `output` a gradient of its own.
    pub fn learn(&mut self, output: View) {
        let output = self.graph.stored(output);
        let target = self.input(self.graph.shape(output));
        self.graph.crossed_mse(output, target);
        self.backward();
    }

    pub fn backward(&mut self) {
        self.graph.backward(Self::WEIGHTS);
        self.banks.push(vec![f32::NAN; self.graph.banks[Self::WEIGHTS.0]]);
    }

    /// Samples that the program has room for.
    pub fn capacity(&self) -> usize {
        self.samples + GUARD_SAMPLES
    }

    /// Runs the graph once, with everything but its inputs filled with NaN.
    pub fn run(&self, executor: &dyn Executor) -> Result<Contents, DeviceError> {
        let mut graph = self.graph.clone();
        graph.ports = (0..graph.shapes.len()).map(Tensor).collect();
        let arrays =
            self.banks.iter().map(|bank| executor.upload(bank)).collect::<Result<Vec<_>, _>>()?;
        let mut program =
            executor.compile(&graph, &arrays.iter().collect::<Vec<_>>(), self.capacity())?;
        for &tensor in &graph.ports {
            let mut values = self.inputs.get(&tensor).cloned().unwrap_or_default();
            values.resize(graph.shape(tensor).words() * self.capacity(), f32::NAN);
            program.write(tensor, 0, &values)?;
        }
        program.run(self.samples)?;
        Ok(Contents {
            banks: arrays.iter().map(|array| executor.read(array)).collect::<Result<_, _>>()?,
            tensors: graph
                .ports
                .iter()
                .map(|&port| program.read(port, self.capacity()))
                .collect::<Result<_, _>>()?,
        })
    }
}
