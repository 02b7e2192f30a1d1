//! The kernels that work on one sample's row at a time: normalisation, softmax and the losses.
//! Each is declared here with its CPU function, and nothing else in Rust names it.

use std::iter::zip;

/// A row-wise kernel.
pub struct Rowwise {
    /// Its entry point in `shaders/rowwise.wgsl`.
    pub name: &'static str,
    /// Returns the output's row without its padding, and the loss if the kernel is one.
    pub cpu: fn(Row) -> (Vec<f32>, f32),
    /// The kernel that takes the input and the output's gradient to the input's gradient.
    pub gradient: Option<&'static Rowwise>,
    /// Whether samples 2i and 2i + 1 get each other's row of `other`.
    pub crossed: bool,
}

/// One sample's operands, without their padding.
pub struct Row<'a> {
    pub input: &'a [f32],
    /// Empty if the op has none.
    pub other: &'a [f32],
    /// The samples in the batch.
    pub batch: f32,
}

impl Rowwise {
    /// Scales each sample to length 1.
    pub const NORMALIZE: Self = Self {
        gradient: Some(&Self::NORMALIZE_GRADIENT),
        ..Self::new("normalize_rows", |Row { input, .. }| {
            let inverse = inverse_length(input);
            (input.iter().map(|x| x * inverse).collect(), 0.0)
        })
    };

    const NORMALIZE_GRADIENT: Self =
        Self::new("normalize_gradient", |Row { input, other, .. }| {
            let inverse = inverse_length(input);
            let along = dot(input, other) * inverse;
            (zip(input, other).map(|(x, g)| (g - x * inverse * along) * inverse).collect(), 0.0)
        });

    pub const SOFTMAX: Self =
        Self::new("softmax", |row| (log_softmax(row.input, 1.0).map(f32::exp).collect(), 0.0));

    /// Of logits, against probabilities that sum to 1.
    pub const CROSS_ENTROPY: Self = Self::new("cross_entropy", |Row { input, other, batch }| {
        let pairs = || log_softmax(input, 1.0).zip(other);
        let gradient = pairs().map(|(log, target)| (log.exp() - target) / batch).collect();
        (gradient, pairs().map(|(log, target)| -log * target).sum())
    });

    /// The mean of the squared errors.
    pub const MSE: Self = Self::new("mse", |row| squared_error(&row, row.input.len() as f32));

    /// The sum of the squared errors, against the other sample of a pair.
    pub const CROSSED_MSE: Self =
        Self { crossed: true, ..Self::new("crossed_mse", |row| squared_error(&row, 1.0)) };

    const fn new(name: &'static str, cpu: fn(Row) -> (Vec<f32>, f32)) -> Self {
        Self { name, cpu, gradient: None, crossed: false }
    }
}

impl std::fmt::Debug for Rowwise {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name)
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    zip(a, b).map(|(a, b)| a * b).sum()
}

fn inverse_length(x: &[f32]) -> f32 {
    dot(x, x).sqrt().max(1e-12).recip()
}

fn squared_error(row: &Row, divisor: f32) -> (Vec<f32>, f32) {
    let gaps: Vec<_> = zip(row.input, row.other).map(|(a, b)| a - b).collect();
    let gradient = gaps.iter().map(|gap| 2.0 * gap / (row.batch * divisor)).collect();
    (gradient, dot(&gaps, &gaps) / divisor)
}

/// The logarithms of the softmax of `logits / temperature`.
pub fn log_softmax(logits: &[f32], temperature: f32) -> impl Iterator<Item = f32> {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let scaled = logits.iter().map(move |logit| (logit - largest) / temperature);
    let log_sum = scaled.clone().map(f32::exp).sum::<f32>().ln();
    scaled.map(move |logit| logit - log_sum)
}
