//! Pointwise convolutions and linear layers.

use super::load::Load;
use super::step::{BLOCK_FLOATS, Step, Written};
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::matmul::{Left, Output, Right, cut, product};
use crate::kernels::graph::{Param, Store, View};

/// Whole register tiles, and enough of them to repay reading the weights.
pub(super) fn block_rows(inputs: usize, outputs: usize) -> usize {
    (BLOCK_FLOATS / (inputs + outputs) / 12).clamp(4, 32) * 12
}

impl Step<'_> {
    pub(super) fn pointwise(&mut self, input: View, weights: Param, store: Store) -> Written {
        let len = self.shape(input.tensor).channels * self.shape(store.output).channels;
        let weights = &self.param_buffers[weights.param_buffer.0][weights.offset..][..len];
        let packed = self.prepared.packed(store.output);
        self.multiply(|step| step.load(input), packed.unwrap_or(Right::RowMajor(weights)), store)
    }

    pub(super) fn multiply(
        &mut self,
        load: impl for<'s> FnOnce(&'s Self) -> Load<'s>,
        weights: Right,
        store: Store,
    ) -> Written {
        self.storing(store, |step, finish, output| {
            let (load, outputs) = (load(step), step.shape(store.output).channels);
            if let (Right::Packed(weights), 1, 2..) = (weights, load.rows(), step.threads()) {
                step.multiply_one_row(load, weights, output);
                return vec![finish.whole(output)];
            }
            // Statistics are summed by blocks, which then must not depend on the threads.
            let parts = if finish.has_sums() { 2 } else { step.threads() };
            let rows = block_rows(load.channels, outputs).min(load.rows().div_ceil(parts).max(8));
            let blocks = output.chunks_mut(rows * outputs).enumerate().collect();
            step.each_finished((blocks, load.rows()), finish, |(block, output), stats| {
                with_scratch([output.len() / outputs * load.channels], |[input]| {
                    let left = Left::row_major(load.block(block * rows, input), load.channels);
                    product(left, weights, outputs, output, Output::Overwrite(finish.epilogue()));
                    finish.after_epilogue(block * rows, output, stats);
                })
            })
        })
    }

    /// Reading the weights is all the work, so each thread takes some of their columns.
    fn multiply_one_row(&self, load: Load, packed: &[f32], mut output: &mut [f32]) {
        let parts = cut(packed, output.len(), self.threads())
            .into_iter()
            .map(|(part, columns)| (part, output.split_off_mut(..columns).expect("the parts fit")));
        with_scratch([load.channels], |[input]| {
            let left = Left::row_major(load.block(0, input), load.channels);
            self.each(parts.collect(), |(part, output)| {
                product(left, Right::Packed(part), output.len(), output, Output::Overwrite(None));
            });
        });
    }
}
