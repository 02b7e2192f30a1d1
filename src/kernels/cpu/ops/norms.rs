//! Batch norm's global step, on the partial statistics that the blocks' stores leave.

use itertools::izip;

use super::step::{Step, Written};
use super::store::inverse_deviations;
use super::sums::{PartialStats, sum_in_order};
use crate::kernels::cpu::rows::repeated;
use crate::kernels::cpu::simd::*;
use crate::kernels::cpu::workspace::Normalised;
use crate::kernels::graph::{NORM_MOMENTUM, Norm, Tensor};

impl Step<'_> {
    pub(super) fn scale_and_shift(
        &self,
        norm: Norm,
        mean: &[f32],
        inverse_deviation: &[f32],
    ) -> Vec<f32> {
        let mut both = self.weights(norm.param_buffer.at(norm.affine), 2 * mean.len()).to_vec();
        let (scale, shift) = both.split_at_mut(mean.len());
        scale.iter_mut().zip(inverse_deviation).for_each(|(gamma, inverse)| *gamma *= inverse);
        shift
            .iter_mut()
            .zip(mean.iter().zip(scale))
            .for_each(|(beta, (mean, scale))| *beta -= mean * *scale);
        both
    }

    pub(super) fn merge_statistics(
        &mut self,
        tensor: Tensor,
        norm: Norm,
        partials: &[PartialStats],
    ) -> Written {
        if self.graph.frozen_norms {
            let channels = self.shape(tensor).channels;
            let (mean, variance) =
                self.weights(norm.param_buffer.at(norm.running), 2 * channels).split_at(channels);
            self.normalise(tensor, norm, mean.to_vec(), inverse_deviations(variance));
            return Written::new();
        }
        let (count, pivot) =
            (partials.iter().map(|stats| stats.rows as f64).sum::<f64>(), partials[0].pivot());
        let (mut sums, mut squares) = (vec![0.0; pivot.len()], vec![0.0; pivot.len()]);
        dispatch!(_: S => for stats in partials {
            let (own, rows) = (izip!(stats.pivot(), stats.sums(), stats.products()), stats.rows as f64);
            for (sums, squares, &common, (&own, &sum, &square)) in izip!(&mut sums, &mut squares, pivot, own) {
                let (apart, sum) = (f64::from(own) - f64::from(common), f64::from(sum));
                *sums += sum + rows * apart;
                *squares += f64::from(square) + apart * (2.0 * sum + rows * apart);
            }
        });
        let moments = |(&pivot, (sum, squares)): (&f32, (f64, f64))| {
            let variance = (squares / count - (sum / count).powi(2)).clamp(0.0, f64::INFINITY);
            ((f64::from(pivot) + sum / count) as f32, variance as f32)
        };
        let (mean, variance): (Vec<_>, Vec<_>) =
            pivot.iter().zip(sums.into_iter().zip(squares)).map(moments).unzip();
        let unbiased =
            variance.iter().map(|variance| variance * (count / (count - 1.0).max(1.0)) as f32);
        let at = norm.param_buffer.at(norm.running);
        let running =
            self.weights(at, 2 * mean.len()).iter().zip(mean.iter().copied().chain(unbiased));
        let running = running.map(|(old, new)| old + NORM_MOMENTUM * (new - old)).collect();
        self.normalise(tensor, norm, mean, inverse_deviations(&variance));
        vec![(at, running)]
    }

    fn normalise(
        &mut self,
        tensor: Tensor,
        norm: Norm,
        mean: Vec<f32>,
        inverse_deviation: Vec<f32>,
    ) {
        let both = self.scale_and_shift(norm, &mean, &inverse_deviation);
        let (scale, shift) = both.split_at(mean.len());
        let [scale, shift, mean] = [scale, shift, &mean].map(repeated);
        self.workspace.norms.insert(
            tensor,
            Normalised { scale, shift, mean, inverse_deviation, ..Default::default() },
        );
    }

    pub(super) fn merge_gradients(
        &mut self,
        tensor: Tensor,
        norm: Norm,
        partials: &[PartialStats],
    ) -> Written {
        let count = partials.iter().map(|stats| stats.rows as f32).sum::<f32>();
        let entry = self.workspace.norms.get_mut(&tensor).expect("the forward pass came first");
        let total = |of: fn(&PartialStats) -> &[f32]| {
            sum_in_order(partials.iter().map(of), entry.inverse_deviation.len())
        };
        let (by_beta, mut by_gamma) = (total(PartialStats::sums), total(PartialStats::products));
        by_gamma
            .iter_mut()
            .zip(&entry.inverse_deviation)
            .for_each(|(product, inverse)| *product *= inverse);
        let channels = 0..by_beta.len();
        let tilt: Vec<_> = channels
            .clone()
            .map(|c| -entry.scale[c] * entry.inverse_deviation[c] * by_gamma[c] / count)
            .collect();
        let offset: Vec<_> = channels.map(|c| -entry.scale[c] * by_beta[c] / count).collect();
        (entry.tilt, entry.offset) = (repeated(&tilt), repeated(&offset));
        let param_buffer =
            self.graph.gradients.expect("a backward pass has a parameter buffer of gradients");
        vec![(param_buffer.at(norm.affine), [by_gamma, by_beta].concat())]
    }
}
