//! A case: a small graph with seeded contents, and how it is run and compared.

use std::collections::HashMap;
use std::ops::Range;

use crate::kernels::graph::*;
use crate::kernels::random::Random;

/// Floats of NaN around every parameter, and samples of NaN after the batch.
const GUARD: usize = 4;
const GUARD_SAMPLES: usize = 2;

pub struct Case {
    pub name: String,
    pub graph: Graph,
    pub samples: usize,
    pub param_buffers: Vec<Vec<f32>>,
    pub inputs: HashMap<Tensor, Vec<f32>>,
    /// Tensors that a fused kernel need not write.
    pub hidden: Vec<Tensor>,
    /// How many ops only prepare the inputs of the others.
    pub prologue: usize,
    pub guard_samples: usize,
    random: Random,
}

/// What a run left. Each tensor ends with its guard samples; inputs and hidden ones are empty.
pub struct Contents {
    pub param_buffers: Vec<Vec<f32>>,
    pub tensors: Vec<Vec<f32>>,
}

impl Case {
    /// The parameter buffer of the layers' parameters.
    pub const WEIGHTS: ParamBuffer = ParamBuffer(0);

    pub fn new(name: impl Into<String>, samples: usize) -> Self {
        let name = name.into();
        let random = Random::new(0).named(&name);
        let mut case = Self {
            name,
            graph: Graph::default(),
            samples,
            param_buffers: Vec::new(),
            inputs: HashMap::new(),
            hidden: Vec::new(),
            prologue: 0,
            guard_samples: GUARD_SAMPLES,
            random,
        };
        case.param_buffer(vec![f32::NAN; GUARD]);
        case
    }

    pub fn uniform(&mut self, len: usize, low: f32, high: f32) -> Vec<f32> {
        (0..len).map(|_| self.random.between(low, high)).collect()
    }

    pub fn param_buffer(&mut self, values: Vec<f32>) -> ParamBuffer {
        let param_buffer = self.graph.param_buffer(values.len());
        self.param_buffers.push(values);
        param_buffer
    }

    pub fn given(&mut self, shape: Shape, values: Vec<f32>) -> Tensor {
        let tensor = self.graph.port(shape);
        self.inputs.insert(tensor, values);
        tensor
    }

    /// Wide enough to reach every branch of every activation, and exact in f16.
    pub fn input(&mut self, shape: Shape) -> Tensor {
        let mut values = self.uniform(shape.words() * self.samples, -4.0, 4.0);
        values.iter_mut().for_each(|value| *value = f32::from_bits(value.to_bits() & !0x1fff));
        self.given(shape, values)
    }

    /// Appends `values` and a guard to the weights, and returns their offset.
    pub fn parameter(&mut self, values: &[f32]) -> usize {
        let param_buffer = &mut self.param_buffers[Self::WEIGHTS.0];
        let offset = param_buffer.len();
        param_buffer.extend(values.iter().chain(&[f32::NAN; GUARD]));
        self.graph.param_buffers[Self::WEIGHTS.0] = param_buffer.len();
        offset
    }

    pub fn norm(&mut self, channels: usize) -> Norm {
        let affine = [self.uniform(channels, 1.0, 3.0), self.uniform(channels, -1.0, 1.0)].concat();
        let running =
            [self.uniform(channels, -1.0, 1.0), self.uniform(channels, 2.0, 8.0)].concat();
        let [affine, running] = [affine, running].map(|values| self.parameter(&values));
        Norm { param_buffer: Self::WEIGHTS, affine, running }
    }

    /// A layer with random parameters and either a batch norm or a bias.
    pub fn layer(
        &mut self,
        input: View,
        filter: ConvKind,
        channels: usize,
        normed: bool,
        activation: Activation,
    ) -> Conv {
        let fan = match filter {
            ConvKind::Pointwise => self.graph.shape(input.tensor).channels,
            ConvKind::Depthwise(window) => window.size.pow(2),
        };
        let (param_buffer, bound) = (Self::WEIGHTS, 2.0 / (fan as f32).sqrt());
        let values = self.uniform((fan + usize::from(!normed)) * channels, -bound, bound);
        let weights = param_buffer.at(self.parameter(&values));
        let affine = if normed {
            Affine::Folded(self.norm(channels))
        } else {
            Affine::Bias(param_buffer.at(weights.offset + fan * channels))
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
        self.param_buffers.push(vec![f32::NAN; self.graph.param_buffers[Self::WEIGHTS.0]]);
    }

    /// Samples that the program has room for.
    pub fn capacity(&self) -> usize {
        self.samples + self.guard_samples
    }

    /// The ops under test.
    pub fn ops(&self) -> Range<usize> {
        self.prologue..self.graph.ops.len()
    }

    /// The graph, with every tensor but the hidden ones a port.
    pub fn exposed(&self) -> Graph {
        let all = (0..self.graph.shapes.len()).map(Tensor);
        Graph { ports: all.filter(|it| !self.hidden.contains(it)).collect(), ..self.graph.clone() }
    }

    pub fn run(&self, executor: &dyn Executor) -> Result<Contents, DeviceError> {
        let param_buffers = self.upload(executor)?;
        let arrays: Vec<_> = param_buffers.iter().collect();
        let mut program = executor.compile(&self.exposed(), &arrays, self.capacity())?;
        self.run_on(executor, &mut *program, &param_buffers)
    }

    pub fn upload(&self, executor: &dyn Executor) -> Result<Vec<Array>, DeviceError> {
        self.param_buffers.iter().map(|param_buffer| executor.upload(param_buffer)).collect()
    }

    /// Sets the parameter buffers and the inputs, and fills all else with NaN.
    pub fn reset(
        &self,
        executor: &dyn Executor,
        program: &mut dyn Program,
        param_buffers: &[Array],
    ) -> Result<(), DeviceError> {
        param_buffers
            .iter()
            .zip(&self.param_buffers)
            .try_for_each(|(array, param_buffer)| executor.write(array, 0, param_buffer))?;
        self.exposed().ports.into_iter().try_for_each(|tensor| {
            let mut values = self.inputs.get(&tensor).cloned().unwrap_or_default();
            values.resize(self.graph.shape(tensor).words() * self.capacity(), f32::NAN);
            program.write(tensor, 0, &values)
        })
    }

    /// Runs a program of [`Self::exposed`] once, from the start.
    pub fn run_on(
        &self,
        executor: &dyn Executor,
        program: &mut dyn Program,
        param_buffers: &[Array],
    ) -> Result<Contents, DeviceError> {
        self.reset(executor, program, param_buffers)?;
        program.run(self.samples)?;
        let read = |tensor: Tensor| {
            let unseen = self.hidden.contains(&tensor) || self.inputs.contains_key(&tensor);
            if unseen { Ok(Vec::new()) } else { program.read(tensor, self.capacity()) }
        };
        Ok(Contents {
            tensors: (0..self.graph.shapes.len())
                .map(Tensor)
                .map(read)
                .collect::<Result<_, _>>()?,
            param_buffers: param_buffers
                .iter()
                .map(|array| executor.read(array))
                .collect::<Result<_, _>>()?,
        })
    }
}

impl Contents {
    /// The worst distance of a tensor or parameter buffer from the expected one, as a share of that one's
    /// length. NaN must match NaN.
    pub fn error(&self, expected: &Self) -> f64 {
        let error = |(found, expected): (&Vec<f32>, &Vec<f32>)| {
            let (mut distance, mut length) = (0.0, f64::MIN_POSITIVE);
            for (&found, &expected) in found.iter().zip(expected) {
                if !(found.is_nan() && expected.is_nan()) {
                    distance += f64::from(found - expected).powi(2);
                    length += f64::from(expected).powi(2);
                }
            }
            if distance.is_nan() { f64::INFINITY } else { (distance / length).sqrt() }
        };
        let param_buffers = self.param_buffers.iter().zip(&expected.param_buffers);
        param_buffers
            .chain(self.tensors.iter().zip(&expected.tensors))
            .map(error)
            .fold(0.0, f64::max)
    }
}
