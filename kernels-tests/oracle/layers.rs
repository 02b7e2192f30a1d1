//! Convolutions, maps and pooling, with the load and store options.

use ssafl::kernels::*;

use super::Oracle;
use super::inputs::uniform;

const EPSILON: f64 = 1e-5;

fn activate(activation: Activation, z: f64) -> f64 {
    match activation {
        Activation::Identity => z,
        Activation::Relu => z.clamp(0.0, f64::INFINITY),
        Activation::HardSwish => z * (z + 3.0).clamp(0.0, 6.0) / 6.0,
        Activation::HardSigmoid => (z + 3.0).clamp(0.0, 6.0) / 6.0,
    }
}

fn slope(activation: Activation, z: f64) -> f64 {
    match activation {
        Activation::Identity => 1.0,
        Activation::Relu => f64::from(z > 0.0),
        Activation::HardSwish if z.abs() < 3.0 => (2.0 * z + 3.0) / 6.0,
        Activation::HardSwish => f64::from(z > 0.0),
        Activation::HardSigmoid => f64::from(z.abs() < 3.0) / 6.0,
    }
}

fn channel_sums(values: impl Iterator<Item = f64>, channels: usize) -> Vec<f64> {
    let mut sums = vec![0.0; channels];
    values.enumerate().for_each(|(at, value)| sums[at % channels] += value);
    sums
}

impl Oracle<'_> {
    fn len(&self, tensor: Tensor) -> usize {
        self.shape(tensor).words() * self.case.samples
    }

    /// The index in a tensor of one pixel a sample that goes with the index `at` in `tensor`.
    fn pooled_index(&self, tensor: Tensor, at: usize) -> usize {
        let shape = self.shape(tensor);
        at / shape.words() * shape.channels + at % shape.channels
    }

    fn standardised(&self, tensor: Tensor) -> Vec<f64> {
        let moments = self.moments[&tensor].1.iter().cycle();
        self.tensors[&tensor]
            .iter()
            .zip(moments)
            .map(|(z, (mean, variance))| (z - mean) / (variance + EPSILON).sqrt())
            .collect()
    }

    fn normed(&self, view: View) -> Vec<f64> {
        let Some(norm) = view.norm else { return self.tensors[&view.tensor].clone() };
        let (affine, channels) = (
            &self.param_buffers[norm.param_buffer.0][norm.affine..],
            self.shape(view.tensor).channels,
        );
        let scaled =
            |(at, z): (usize, f64)| z * affine[at % channels] + affine[channels + at % channels];
        self.standardised(view.tensor).into_iter().enumerate().map(scaled).collect()
    }

    fn load(&self, view: View) -> Vec<f64> {
        let gate = |at| {
            view.gate.map_or(1.0, |gate| {
                activate(
                    Activation::HardSigmoid,
                    self.tensors[&gate][self.pooled_index(view.tensor, at)],
                )
            })
        };
        self.normed(view)
            .iter()
            .enumerate()
            .map(|(at, &z)| activate(view.activation, z) * gate(at))
            .collect()
    }

    /// The sums of g * standardised z and of g: the gradients of γ and β.
    fn affine_gradients(&self, g: &[f64], z: Tensor) -> [Vec<f64>; 2] {
        let channels = self.shape(z).channels;
        let products = self.standardised(z).into_iter().zip(g).map(|(z, g)| z * g);
        [channel_sums(products, channels), channel_sums(g.iter().copied(), channels)]
    }

    fn load_gradient(&self, gradient: Gradient) -> Vec<f64> {
        let g = &self.tensors[&gradient.tensor];
        let Some(z) = gradient.normed else { return g.clone() };
        let ((norm, moments), [by_gamma, by_beta]) =
            (&self.moments[&z], self.affine_gradients(g, z));
        let count = (g.len() / moments.len()) as f64;
        let through = |(at, z): (usize, f64)| {
            let c = at % moments.len();
            let gain = self.param_buffers[norm.param_buffer.0][norm.affine + c]
                / (moments[c].1 + EPSILON).sqrt();
            let through_statistics = by_beta[c] / count + z * by_gamma[c] / count;
            gain * (g[at] - if self.case.graph.frozen_norms { 0.0 } else { through_statistics })
        };
        self.standardised(z).into_iter().enumerate().map(through).collect()
    }

    fn store(&mut self, store: Store, mut values: Vec<f64>) {
        let channels = self.shape(store.output).channels;
        let source = store.through.map(|view| (view.activation, self.normed(view)));
        for (at, value) in values.iter_mut().enumerate() {
            let of = |param_buffer: ParamBuffer, offset: usize, row: usize| {
                self.param_buffers[param_buffer.0][offset + row * channels + at % channels]
            };
            *value = activate(
                store.activation,
                match store.affine {
                    Affine::None => *value,
                    Affine::Bias(bias) => *value + of(bias.param_buffer, bias.offset, 0),
                    Affine::Folded(Norm { param_buffer, affine, running }) => {
                        let z = (*value - of(param_buffer, running, 0))
                            / (of(param_buffer, running, 1) + EPSILON).sqrt();
                        z * of(param_buffer, affine, 0) + of(param_buffer, affine, 1)
                    }
                },
            );
            *value += store.add.map_or(0.0, |add| self.tensors[&add][at]);
            *value *= source.as_ref().map_or(1.0, |(activation, z)| slope(*activation, z[at]));
        }
        if let Some(norm) = store.statistics {
            self.statistics(store.output, norm, &values);
        }
        if let Some(View { tensor, norm: Some(norm), .. }) = store.through {
            let gradients = self.affine_gradients(&values, tensor).concat();
            self.write(self.case.graph.gradients.unwrap().at(norm.affine), &gradients);
        }
        self.tensors.insert(store.output, values);
    }

    fn statistics(&mut self, tensor: Tensor, norm: Norm, values: &[f64]) {
        let channels = self.shape(tensor).channels;
        if self.case.graph.frozen_norms {
            let running = &self.param_buffers[norm.param_buffer.0][norm.running..];
            let moments = (0..channels).map(|c| (running[c], running[channels + c])).collect();
            self.moments.insert(tensor, (norm, moments));
            return;
        }
        let count = (values.len() / channels) as f64;
        let means = channel_sums(values.iter().map(|value| value / count), channels);
        let squares = values
            .iter()
            .zip(means.iter().cycle())
            .map(|(value, mean)| (value - mean).powi(2) / count);
        let variances = channel_sums(squares, channels);
        let unbiased = variances.iter().map(|variance| variance * count / (count - 1.0).max(1.0));
        for (running, new) in self.param_buffers[norm.param_buffer.0][norm.running..]
            .iter_mut()
            .zip(means.iter().copied().chain(unbiased))
        {
            *running = 0.9 * *running + 0.1 * new;
        }
        self.moments.insert(tensor, (norm, means.into_iter().zip(variances).collect()));
    }

    fn weights(&self, param: Param) -> &[f64] {
        &self.param_buffers[param.param_buffer.0][param.offset..]
    }

    fn write(&mut self, param: Param, values: &[f64]) {
        self.param_buffers[param.param_buffer.0][param.offset..][..values.len()]
            .copy_from_slice(values);
    }

    /// Every product of a convolution, as indices into its input, weights and output.
    fn terms(
        &self,
        input: Tensor,
        output: Tensor,
        window: Option<Window>,
    ) -> Vec<(usize, usize, usize)> {
        let (from, to) = (self.shape(input), self.shape(output));
        let mut terms = Vec::new();
        for at in 0..self.len(output) {
            let (pixel, c) = (at / to.channels, at % to.channels);
            let Some(Window { size, stride }) = window else {
                terms.extend(
                    (0..from.channels)
                        .map(|k| (pixel * from.channels + k, k * to.channels + c, at)),
                );
                continue;
            };
            let (n, row, column) =
                (pixel / to.pixels(), pixel / to.width % to.height, pixel % to.width);
            for tap in 0..size * size {
                let y = (row * stride + tap / size).wrapping_sub(size / 2);
                let x = (column * stride + tap % size).wrapping_sub(size / 2);
                if y < from.height && x < from.width {
                    let source = ((n * from.height + y) * from.width + x) * from.channels
                        + c % from.channels;
                    terms.push((source, tap * to.channels + c, at));
                }
            }
        }
        terms
    }

    fn convolve(&mut self, input: View, weights: Param, window: Option<Window>, store: Store) {
        let (x, mut y) = (self.load(input), vec![0.0; self.len(store.output)]);
        for (i, w, o) in self.terms(input.tensor, store.output, window) {
            y[o] += x[i] * self.weights(weights)[w];
        }
        self.store(store, y);
    }

    fn input_gradient(
        &mut self,
        gradient: Gradient,
        weights: Param,
        window: Option<Window>,
        store: Store,
    ) {
        let (dy, mut dx) = (self.load_gradient(gradient), vec![0.0; self.len(store.output)]);
        for (i, w, o) in self.terms(store.output, gradient.tensor, window) {
            dx[i] += dy[o] * self.weights(weights)[w];
        }
        self.store(store, dx);
    }

    fn weight_gradient(&self, input: View, gradient: Gradient, window: Option<Window>) -> Vec<f64> {
        let rows = window.map_or(self.shape(input.tensor).channels, |window| window.size.pow(2));
        let (x, dy) = (self.load(input), self.load_gradient(gradient));
        let mut dw = vec![0.0; rows * self.shape(gradient.tensor).channels];
        for (i, w, o) in self.terms(input.tensor, gradient.tensor, window) {
            dw[w] += x[i] * dy[o];
        }
        dw
    }

    fn sum_pixels(&self, tensor: Tensor, values: &[f64]) -> Vec<f64> {
        let shape = self.shape(tensor);
        values
            .chunks(shape.words())
            .flat_map(|sample| channel_sums(sample.iter().copied(), shape.channels))
            .collect()
    }

    pub(super) fn layer(&mut self, op: &Op) {
        match *op {
            Op::Pointwise { input, weights, store } => self.convolve(input, weights, None, store),
            Op::Depthwise { input, weights, window, store } => {
                self.convolve(input, weights, Some(window), store)
            }
            Op::PointwiseInputGradient { gradient, weights, store } => {
                self.input_gradient(gradient, weights, None, store)
            }
            Op::PointwiseWeightGradient { input, gradient, output, bias } => {
                let mut dw = self.weight_gradient(input, gradient, None);
                if bias {
                    dw.extend(channel_sums(
                        self.load_gradient(gradient).into_iter(),
                        self.shape(gradient.tensor).channels,
                    ));
                }
                self.write(output, &dw);
            }
            Op::DepthwiseGradients { input, gradient, weights, window, output, store } => {
                self.write(output, &self.weight_gradient(input, gradient, Some(window)));
                if let Some(store) = store {
                    self.input_gradient(gradient, weights, Some(window), store);
                }
            }
            Op::Map { input, spread, dropout, store } => {
                let shape = self.shape(store.output);
                let mut values =
                    input.map_or(vec![0.0; self.len(store.output)], |view| self.load(view));
                for (at, value) in values.iter_mut().enumerate() {
                    if let Some(spread) = spread {
                        *value += self.tensors[&spread][self.pooled_index(store.output, at)]
                            / shape.pixels() as f64;
                    }
                    if let Some(Dropout { rate, seeds }) = dropout {
                        let seed = self.case.inputs[&seeds][at / shape.words()].to_bits();
                        *value *= f64::from(uniform(seed, at % shape.words()) >= rate.into())
                            / (1.0 - f64::from(rate));
                    }
                }
                self.store(store, values);
            }
            Op::Pool { input, output } => {
                let pixels = self.shape(input.tensor).pixels() as f64;
                let sums = self.sum_pixels(input.tensor, &self.load(input));
                self.tensors.insert(output, sums.iter().map(|sum| sum / pixels).collect());
            }
            Op::GateGradient { input, gradient, output } => {
                let x = self.load(View { gate: None, ..input });
                let products: Vec<_> =
                    x.iter().zip(&self.tensors[&gradient]).map(|(x, g)| x * g).collect();
                let sums = self
                    .sum_pixels(input.tensor, &products)
                    .into_iter()
                    .zip(&self.tensors[&input.gate.unwrap()]);
                self.tensors.insert(
                    output,
                    sums.map(|(sum, &logit)| sum * slope(Activation::HardSigmoid, logit)).collect(),
                );
            }
            _ => {}
        }
    }
}
