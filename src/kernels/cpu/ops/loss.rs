//! L2 normalisation, softmax and the two losses.

use super::Step;
use crate::kernels::graph::Tensor;

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn inverse_length(x: &[f32]) -> f32 {
    dot(x, x).sqrt().max(1e-12).recip()
}

pub fn log_softmax(logits: &[f32], temperature: f32) -> impl Iterator<Item = f32> {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let scaled = logits.iter().map(move |logit| (logit - largest) / temperature);
    let log_sum = scaled.clone().map(f32::exp).sum::<f32>().ln();
    scaled.map(move |logit| logit - log_sum)
}

/// Sets `output` to `values`, then zeros.
fn set(output: &mut [f32], values: impl IntoIterator<Item = f32>) {
    output.fill(0.0);
    output.iter_mut().zip(values).for_each(|(output, value)| *output = value);
}

impl Step<'_> {
    pub(super) fn normalize(&mut self, input: Tensor, output: Tensor) {
        self.per_sample(output, |step, n, output| {
            let inverse = inverse_length(step.sample(input, n));
            set(output, step.sample(input, n).iter().map(|x| x * inverse));
        });
    }

    pub(super) fn normalize_gradient(&mut self, input: Tensor, gradient: Tensor, output: Tensor) {
        self.per_sample(output, |step, n, output| {
            let (x, g) = (step.sample(input, n), step.sample(gradient, n));
            let inverse = inverse_length(x);
            let along = dot(x, g) * inverse;
            set(output, x.iter().zip(g).map(|(x, g)| (g - x * inverse * along) * inverse));
        });
    }

    pub(super) fn softmax(&mut self, logits: Tensor, classes: usize, output: Tensor) {
        self.per_sample(output, |step, n, output| {
            set(output, log_softmax(&step.sample(logits, n)[..classes], 1.0).map(f32::exp))
        });
    }

    pub(super) fn cross_entropy(
        &mut self,
        logits: Tensor,
        classes: usize,
        targets: Tensor,
        losses: Tensor,
        gradient: Tensor,
    ) {
        self.per_sample(losses, |step, n, output| {
            let pairs =
                log_softmax(&step.sample(logits, n)[..classes], 1.0).zip(step.sample(targets, n));
            set(output, [pairs.map(|(log, target)| -log * target).sum(), 1.0]);
        });
        self.per_sample(gradient, |step, n, output| {
            let pairs =
                log_softmax(&step.sample(logits, n)[..classes], 1.0).zip(step.sample(targets, n));
            set(output, pairs.map(|(log, target)| (log.exp() - target) / step.samples as f32));
        });
    }

    pub(super) fn crossed_mse(
        &mut self,
        online: Tensor,
        target: Tensor,
        losses: Tensor,
        gradient: Tensor,
    ) {
        let gaps = |step: &Self, n: usize| -> Vec<f32> {
            step.sample(online, n)
                .iter()
                .zip(step.sample(target, n ^ 1))
                .map(|(a, b)| a - b)
                .collect()
        };
        self.per_sample(losses, |step, n, output| {
            set(output, [gaps(step, n).iter().map(|gap| gap * gap).sum(), 1.0])
        });
        self.per_sample(gradient, |step, n, output| {
            set(output, gaps(step, n).iter().map(|gap| 2.0 * gap / step.samples as f32))
        });
    }
}
