//! The gradients of pointwise convolutions and linear layers.

use super::load::Load;
use super::pointwise::block_rows;
use super::step::{Step, Written, add};
use super::store::Finish;
use super::sums::{PartialStats, sum_in_order};
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::matmul::{Left, Output, Right, product};
use crate::kernels::graph::{Gradient, Param, Store, View};

/// Below this many rows, a weight gradient is cut by input channels instead of by rows.
pub const FEW_ROWS: usize = 2048;
/// The input channels of such a cut.
const BAND: usize = 48;
/// Such a cut takes rows of about so many floats at a time, which the second-level cache holds.
const SLAB_FLOATS: usize = 128 << 10;

/// The rows of `values`, each of `channels`, as columns.
fn columns(values: &[f32], channels: usize) -> Left<'_> {
    let depth = values.len() / channels;
    Left { values, rows: channels, depth, row_step: 1, depth_step: channels }
}

impl Step<'_> {
    pub(super) fn pointwise_input_gradient(
        &mut self,
        gradient: Gradient,
        weights: Param,
        store: Store,
    ) -> Written {
        let (inputs, outputs) =
            (self.shape(store.output).channels, self.shape(gradient.tensor).channels);
        let rows = self.samples * self.shape(gradient.tensor).pixels();
        if 2 * rows <= inputs.min(outputs) {
            return self.input_gradient_of_few_rows(gradient, weights, store);
        }
        with_scratch([inputs * outputs], |[transposed]| {
            self.transpose_weights(weights, inputs, transposed);
            self.multiply(|step| step.load_gradient(gradient), Right::RowMajor(transposed), store)
        })
    }

    fn transpose_weights(&self, weights: Param, inputs: usize, transposed: &mut [f32]) {
        let (weights, outputs) =
            (self.weights(weights, transposed.len()), transposed.len() / inputs);
        self.each(transposed.chunks_mut(16 * inputs).enumerate().collect(), |(band, rows)| {
            transpose(&weights[16 * band..], outputs, rows, inputs);
        });
    }

    /// Transposes the rows there and back, which is less work than transposing the weights.
    fn input_gradient_of_few_rows(
        &mut self,
        gradient: Gradient,
        weights: Param,
        store: Store,
    ) -> Written {
        self.storing(store, |step, finish, output| {
            let load = step.load_gradient(gradient);
            let (rows, inputs, outputs) = (load.rows(), output.len() / load.rows(), load.channels);
            let weights = step.weights(weights, inputs * outputs);
            let padded = rows.next_multiple_of(4);
            let [wide, deep] = [padded * inputs, padded * outputs];
            with_scratch([deep, deep, wide, wide], |[block, dy, dx, result]| {
                load.fill(0, &mut block[..rows * outputs]);
                block[rows * outputs..].fill(0.0);
                transpose(block, outputs, dy, padded);
                let bands = weights.chunks(BAND * outputs).zip(dx.chunks_mut(BAND * padded));
                step.each(bands.collect(), |(weights, dx)| {
                    let left = Left::row_major(weights, outputs);
                    product(left, Right::RowMajor(dy), padded, dx, Output::Overwrite(None));
                });
                transpose(dx, padded, result, inputs);
                output.copy_from_slice(&result[..rows * inputs]);
            });
            vec![finish.whole(output)]
        })
    }

    /// Writes the gradient at the start of `param_buffer`.
    pub(super) fn pointwise_weight_gradient(
        &self,
        input: View,
        gradient: Gradient,
        param_buffer: &mut [f32],
        bias: bool,
    ) {
        let (x, dy) = (self.load(input), self.load_gradient(gradient));
        let (rows, inputs, outputs) = (x.rows(), x.channels, dy.channels);
        let output = &mut param_buffer[..(inputs + usize::from(bias)) * outputs];
        if rows >= FEW_ROWS {
            return output.copy_from_slice(&self.by_rows(x, dy, bias, None, &mut []).0);
        }
        let (weights, biases) = output.split_at_mut(inputs * outputs);
        let (most, band) =
            ((SLAB_FLOATS / (inputs + outputs)).max(64), inputs.div_ceil(inputs.div_ceil(BAND)));
        let (slab, band) = (rows.div_ceil(rows.div_ceil(most)), band.next_multiple_of(6));
        biases.fill(0.0);
        for first in (0..rows).step_by(slab) {
            let how = if first == 0 { Output::Overwrite(None) } else { Output::Add };
            let depth = slab.min(rows - first);
            with_scratch([depth * inputs, depth * outputs], |[x_slab, dy_slab]| {
                let blocks = [(x, &mut *x_slab), (dy, &mut *dy_slab)].into_iter().flat_map(
                    |(load, slab)| {
                        (first..)
                            .step_by(32)
                            .zip(slab.chunks_mut(32 * load.channels))
                            .map(move |it| (load, it))
                    },
                );
                self.each(blocks.collect(), |(load, (first, values))| load.fill(first, values));
                self.each(
                    weights.chunks_mut(band * outputs).enumerate().collect(),
                    |(at, weights)| {
                        let (values, rows) = (&x_slab[at * band..], weights.len() / outputs);
                        let left = Left { values, rows, ..columns(x_slab, inputs) };
                        product(left, Right::RowMajor(dy_slab), outputs, weights, how);
                    },
                );
                add(biases, &sum_in_order(dy_slab.chunks(outputs), biases.len()));
            });
        }
    }

    /// Both gradients of a layer with many rows, so that its tensors come from memory only once.
    pub(super) fn pointwise_gradients(
        &mut self,
        (input, gradient): (View, Gradient),
        (output, bias): (Param, bool),
        weights: Param,
        store: Store,
    ) -> Written {
        let [inputs, outputs] = [input.tensor, gradient.tensor].map(|it| self.shape(it).channels);
        let mut dw = Vec::new();
        let mut written = with_scratch([inputs * outputs], |[transposed]| {
            self.transpose_weights(weights, inputs, transposed);
            self.storing(store, |step, finish, dx| {
                let (x, dy) = (step.load(input), step.load_gradient(gradient));
                let partials;
                (dw, partials) = step.by_rows(x, dy, bias, Some((transposed, finish)), dx);
                partials
            })
        });
        written.push((output, dw));
        written
    }

    /// Returns the weights' gradient. With the transposed weights in `back`, it also writes `dx`.
    fn by_rows(
        &self,
        x: Load,
        dy: Load,
        bias: bool,
        back: Option<(&[f32], &Finish)>,
        dx: &mut [f32],
    ) -> (Vec<f32>, Vec<PartialStats>) {
        let (rows, inputs, outputs) = (x.rows(), x.channels, dy.channels);
        let (block, len) =
            (block_rows(inputs, outputs).min(96), (inputs + usize::from(bias)) * outputs);
        let split = (rows / 16).clamp(256, 4096).next_multiple_of(block);
        let mut parts = dx.chunks_mut(split * inputs);
        let splits =
            (0..rows).step_by(split).map(|start| (start, parts.next().unwrap_or_default()));
        let found = self.each(splits.collect(), |(start, dx)| {
            let (mut sums, mut partials) = (vec![0.0; len], PartialStats::default());
            let (weights, biases) = sums.split_at_mut(inputs * outputs);
            for first in (start..rows.min(start + split)).step_by(block) {
                let depth = block.min(rows - first);
                with_scratch([depth * inputs, depth * outputs], |[x_block, dy_block]| {
                    let (x, dy) = (x.block(first, x_block), dy.block(first, dy_block));
                    product(columns(x, inputs), Right::RowMajor(dy), outputs, weights, Output::Add);
                    dy.chunks(outputs).filter(|_| bias).for_each(|row| add(biases, row));
                    let Some((transposed, finish)) = back else { return };
                    let dx = &mut dx[(first - start) * inputs..][..depth * inputs];
                    let (left, right) = (Left::row_major(dy, outputs), Right::RowMajor(transposed));
                    product(left, right, inputs, dx, Output::Overwrite(None));
                    finish.block(first, dx, &mut partials);
                });
            }
            (sums, partials)
        });
        let (sums, partials): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        (self.sum_blocks(&sums), partials)
    }
}

/// Fills `to`, rows of `len`, with the first columns of `from`, rows of `step`. Both sides are
/// multiples of four, and blocks of 4×4 become shuffles.
fn transpose(from: &[f32], step: usize, to: &mut [f32], len: usize) {
    let columns = to.len() / len;
    for row in (0..len).step_by(4) {
        for column in (0..columns).step_by(4) {
            let block: [&[f32]; 4] =
                std::array::from_fn(|r| &from[(row + r) * step + column..][..4]);
            for c in 0..4 {
                to[(column + c) * len + row..][..4].copy_from_slice(&block.map(|values| values[c]));
            }
        }
    }
}
