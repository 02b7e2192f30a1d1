//! What each op means, in f64 and plain loops. Nothing here is shared with the kernels.

mod inputs;
mod layers;

use std::collections::HashMap;

use ssafl::kernels::*;

use crate::widen;

pub struct Oracle<'a> {
    case: &'a Case,
    pub param_buffers: Vec<Vec<f64>>,
    pub tensors: HashMap<Tensor, Vec<f64>>,
    /// Each normalised tensor's norm, with its batch mean and variance by channel.
    moments: HashMap<Tensor, (Norm, Vec<(f64, f64)>)>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn log_softmax(logits: &[f64]) -> Vec<f64> {
    let top = logits.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logits.iter().map(|logit| (logit - top).exp()).sum();
    logits.iter().map(|logit| logit - top - total.ln()).collect()
}

impl<'a> Oracle<'a> {
    pub fn new(case: &'a Case) -> Self {
        let param_buffers =
            case.param_buffers.iter().map(|param_buffer| widen(param_buffer)).collect();
        let tensors = case.inputs.iter().map(|(&tensor, values)| (tensor, widen(values))).collect();
        Self { case, param_buffers, tensors, moments: HashMap::new() }
    }

    pub fn run(mut self) -> Self {
        for op in &self.case.graph.ops {
            self.layer(op);
            self.input_stage(op);
            self.rowwise(op);
            self.update(op);
        }
        self
    }

    fn shape(&self, tensor: Tensor) -> Shape {
        self.case.graph.shape(tensor)
    }

    fn row(&self, tensor: Tensor, sample: usize) -> &[f64] {
        let words = self.shape(tensor).words();
        &self.tensors[&tensor][sample * words..][..words]
    }

    /// Sets each sample of `output`, padded with zeros.
    fn rows(&mut self, output: Tensor, row: impl Fn(&Self, usize) -> Vec<f64>) {
        let padded = |sample| {
            row(self, sample)
                .into_iter()
                .chain(std::iter::repeat(0.0))
                .take(self.shape(output).words())
        };
        let values = (0..self.case.samples).flat_map(padded).collect();
        self.tensors.insert(output, values);
    }

    fn rowwise(&mut self, op: &Op) {
        let &Op::Rowwise { kernel, input, other, len, output, losses } = op else { return };
        let batch = self.case.samples as f64;
        let result = |o: &Self, n: usize| -> (Vec<f64>, f64) {
            let partner = if kernel.name != "crossed_mse" {
                n
            } else if n.is_multiple_of(2) {
                n + 1
            } else {
                n - 1
            };
            let (x, t) =
                (&o.row(input, n)[..len], other.map_or(&[][..], |it| &o.row(it, partner)[..len]));
            let (length, logs) = (dot(x, x).sqrt(), log_softmax(x));
            let gaps: Vec<_> = x.iter().zip(t).map(|(x, t)| x - t).collect();
            let each = |value: &dyn Fn(usize) -> f64| (0..len).map(value).collect();
            match kernel.name {
                "normalize_rows" => (each(&|i| x[i] / length), 0.0),
                "normalize_gradient" => {
                    (each(&|i| t[i] / length - x[i] * dot(x, t) / length.powi(3)), 0.0)
                }
                "softmax" => (each(&|i| logs[i].exp()), 0.0),
                "cross_entropy" => (each(&|i| (logs[i].exp() - t[i]) / batch), -dot(&logs, t)),
                "crossed_mse" => (each(&|i| 2.0 * gaps[i] / batch), dot(&gaps, &gaps)),
                "mse" => {
                    (each(&|i| 2.0 * gaps[i] / batch / len as f64), dot(&gaps, &gaps) / len as f64)
                }
                name => panic!("the oracle lacks {name}"),
            }
        };
        self.rows(output, |o, n| result(o, n).0);
        losses.into_iter().for_each(|losses| self.rows(losses, |o, n| vec![result(o, n).1, 1.0]));
    }

    fn update(&mut self, op: &Op) {
        let param_buffers = &mut self.param_buffers;
        match *op {
            Op::Accumulate { input, total } => {
                for (at, value) in self.tensors[&input].iter().enumerate() {
                    param_buffers[total.param_buffer.0][total.offset + at % 4] += value;
                }
            }
            Op::Adam {
                weights: ParamBuffer(w),
                trained,
                moments: [ParamBuffer(m), ParamBuffer(v)],
                target,
                step,
            } => {
                let [rate, correction, decay, target_rate] = param_buffers[step.0][..] else {
                    panic!("four numbers")
                };
                let gradients =
                    param_buffers[self.case.graph.gradients.unwrap().0][..trained].to_vec();
                for (i, gradient) in gradients.into_iter().enumerate() {
                    let g = gradient + decay * param_buffers[w][i];
                    param_buffers[m][i] = 0.9 * param_buffers[m][i] + 0.1 * g;
                    param_buffers[v][i] = 0.999 * param_buffers[v][i] + 0.001 * g * g;
                    param_buffers[w][i] -= rate * param_buffers[m][i]
                        / (param_buffers[v][i].sqrt() * correction + 1e-8);
                }
                if let Some(ParamBuffer(t)) = target {
                    let average =
                        |(old, new): (&f64, &f64)| (1.0 - target_rate) * old + target_rate * new;
                    param_buffers[t] =
                        param_buffers[t].iter().zip(&param_buffers[w]).map(average).collect();
                }
            }
            Op::ControlVariates(it) => {
                let (len, [first, second]) = (param_buffers[it.weights.0].len(), it.moments);
                for i in 0..len {
                    let mean = param_buffers[it.global.0][len + i];
                    let difference = mean - param_buffers[first.0][i];
                    param_buffers[it.weights.0][i] = param_buffers[it.global.0][i];
                    param_buffers[it.correction.0][i] *= f64::from(it.kept);
                    param_buffers[it.correction.0][i] += f64::from(it.rate) * difference;
                    param_buffers[first.0][i] = mean;
                    let floor = (f64::from(it.least) * mean).powi(2);
                    param_buffers[second.0][i] = param_buffers[second.0][i].max(floor);
                }
            }
            Op::Mix { global: ParamBuffer(global), update: ParamBuffer(update), alpha } => {
                let alpha = param_buffers[alpha.0][0];
                param_buffers[global] = param_buffers[global]
                    .iter()
                    .zip(&param_buffers[update])
                    .map(|(g, u)| alpha * g + (1.0 - alpha) * u)
                    .collect();
            }
            _ => {}
        }
    }
}
