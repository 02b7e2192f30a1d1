//! Runs a row-wise kernel's CPU function on every sample.

use super::step::Step;
use crate::kernels::graph::{Row, Rowwise, Tensor};

impl Step<'_> {
    pub(super) fn rowwise(
        &mut self,
        kernel: &Rowwise,
        (input, other): (Tensor, Option<Tensor>),
        len: usize,
        output: Tensor,
        losses: Option<Tensor>,
    ) {
        let rows = self.each((0..self.samples).collect(), |sample| {
            let partner = sample ^ usize::from(kernel.crossed);
            let other = other.map_or(&[][..], |other| &self.sample(other, partner)[..len]);
            (kernel.cpu)(Row {
                input: &self.sample(input, sample)[..len],
                other,
                batch: self.samples as f32,
            })
        });
        self.per_sample(output, |_, sample, output| {
            output[..len].copy_from_slice(&rows[sample].0);
            output[len..].fill(0.0);
        });
        if let Some(losses) = losses {
            self.per_sample(losses, |_, sample, loss| {
                loss.copy_from_slice(&[rows[sample].1, 1.0, 0.0, 0.0])
            });
        }
    }
}
