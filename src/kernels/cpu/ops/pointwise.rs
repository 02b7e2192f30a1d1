//! Pointwise convolutions and linear layers.

use super::load::Load;
use super::step::{BLOCK_FLOATS, Step, Written, add};
use super::store::sum_in_order;
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::matmul::{Left, Output, product};
use crate::kernels::graph::{Gradient, Param, Store, View};

/// Below this many rows, a weight gradient is cut by input channels instead of by rows.
const FEW_ROWS: usize = 2048;
/// The input channels of such a cut.
const BAND: usize = 48;

/// Whole register tiles, and enough of them to repay reading the weights.
fn block_rows(inputs: usize, outputs: usize) -> usize {
    (BLOCK_FLOATS / (inputs + outputs) / 12).clamp(4, 32) * 12
}

impl Step<'_> {
    pub(super) fn pointwise(&mut self, input: View, weights: Param, store: Store) -> Written {
        let len = self.shape(input.tensor).channels * self.shape(store.output).channels;
        let weights = &self.param_buffers[weights.param_buffer.0][weights.offset..][..len];
        self.multiply(|step| step.load(input), weights, store)
    }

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
            let weights = self.weights(weights, inputs * outputs);
            self.each(transposed.chunks_mut(16 * inputs).enumerate().collect(), |(band, rows)| {
                transpose(&weights[16 * band..], outputs, rows, inputs);
            });
            self.multiply(|step| step.load_gradient(gradient), transposed, store)
        })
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
                    product(left, dy, padded, dx, Output::Overwrite(None));
                });
                transpose(dx, padded, result, inputs);
                output.copy_from_slice(&result[..rows * inputs]);
            });
            vec![finish.block(0, output)]
        })
    }

    fn multiply(
        &mut self,
        load: impl for<'s> FnOnce(&'s Self) -> Load<'s>,
        weights: &[f32],
        store: Store,
    ) -> Written {
        self.storing(store, |step, finish, output| {
            let (load, outputs) = (load(step), step.shape(store.output).channels);
            // A small batch still gives two threads a block each.
            let half = if step.parallel { load.rows().div_ceil(2).max(8) } else { usize::MAX };
            let rows = block_rows(load.channels, outputs).min(half);
            step.each(output.chunks_mut(rows * outputs).enumerate().collect(), |(block, output)| {
                with_scratch([output.len() / outputs * load.channels], |[input]| {
                    let left = Left::row_major(load.block(block * rows, input), load.channels);
                    product(left, weights, outputs, output, Output::Overwrite(finish.epilogue()));
                    finish.after_epilogue(block * rows, output)
                })
            })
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
        let transposed =
            |values, rows, depth| Left { values, rows, depth, row_step: 1, depth_step: inputs };
        if rows < FEW_ROWS {
            return with_scratch([rows * inputs, rows * outputs], |[x_all, dy_all]| {
                for (load, all) in [(x, &mut *x_all), (dy, &mut *dy_all)] {
                    let blocks = all.chunks_mut(64 * load.channels).enumerate().collect();
                    self.each(blocks, |(block, values)| load.fill(64 * block, values));
                }
                let (weights, biases) = output.split_at_mut(inputs * outputs);
                self.each(
                    weights.chunks_mut(BAND * outputs).enumerate().collect(),
                    |(band, weights)| {
                        let left = Left {
                            values: &x_all[band * BAND..],
                            ..transposed(&[], weights.len() / outputs, rows)
                        };
                        product(left, dy_all, outputs, weights, Output::Overwrite(None));
                    },
                );
                biases.copy_from_slice(&sum_in_order(dy_all.chunks(outputs), biases.len()));
            });
        }
        let block = block_rows(inputs, outputs).min(96);
        let slice = (rows / 16).clamp(256, 4096).next_multiple_of(block);
        let slices = self.each((0..rows).step_by(slice).collect(), |start| {
            let mut sums = vec![0.0; output.len()];
            let (weights, biases) = sums.split_at_mut(inputs * outputs);
            for first in (start..rows.min(start + slice)).step_by(block) {
                let depth = block.min(rows - first);
                with_scratch([depth * inputs, depth * outputs], |[x_block, dy_block]| {
                    let (x, dy) = (x.block(first, x_block), dy.block(first, dy_block));
                    product(
                        Left { values: x, ..transposed(&[], inputs, depth) },
                        dy,
                        outputs,
                        weights,
                        Output::Add,
                    );
                    dy.chunks(outputs).filter(|_| bias).for_each(|row| add(biases, row));
                });
            }
            sums
        });
        output.copy_from_slice(&sum_in_order(slices.iter().map(Vec::as_slice), output.len()));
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
