//! The matrix product behind every pointwise layer.
//!
//! These matrices are narrow, and a block of them is in cache already, so packing both sides, as
//! general libraries do, does not pay. This product reads them where they lie.

use super::simd::*;

/// Rows of a register tile: with two vectors a row, 12 of AVX2's 16 registers.
const TILE: usize = 6;

/// `values[row * row_step + k * depth_step]`, for `rows` × `depth`.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub depth: usize,
    pub row_step: usize,
    pub depth_step: usize,
}

impl<'a> Left<'a> {
    pub fn row_major(values: &'a [f32], depth: usize) -> Self {
        Self { values, rows: values.len() / depth, depth, row_step: depth, depth_step: 1 }
    }
}

/// `output = left × right`, added to what is there if `accumulate`. `right` and `output` have
/// rows of `columns`. Each element is summed in the order of the depth, whatever the blocks.
pub fn product(left: Left, right: &[f32], columns: usize, output: &mut [f32], accumulate: bool) {
    // A strip of `right` must stay in the nearest cache, and on few pages.
    let most = ((32 << 10) / columns).clamp(64, 192);
    let stretch = left.depth.div_ceil(left.depth.div_ceil(most));
    for first in (0..left.depth).step_by(stretch) {
        let depth = stretch.min(left.depth - first);
        let left = Left { values: &left.values[first * left.depth_step..], depth, ..left };
        let (right, accumulate) =
            (&right[first * columns..][..depth * columns], accumulate || first > 0);
        strips!(columns, strip(left, right, columns, output, accumulate));
    }
}

#[inline(always)]
fn strip<S: Simd, V: Vector<S>>(
    simd: S,
    column: usize,
    left: Left,
    right: &[f32],
    columns: usize,
    output: &mut [f32],
    accumulate: bool,
) {
    let mut row = 0;
    while row < left.rows {
        let from = Left { values: &left.values[row * left.row_step..], ..left };
        let (right, output) = (&right[column..], &mut output[row * columns + column..]);
        row += match left.rows - row {
            1 => tile::<S, V, 1>(simd, from, right, columns, output, accumulate),
            2 | 3 => tile::<S, V, 2>(simd, from, right, columns, output, accumulate),
            4 | 5 | 8 => tile::<S, V, 4>(simd, from, right, columns, output, accumulate),
            _ => tile::<S, V, TILE>(simd, from, right, columns, output, accumulate),
        };
    }
}

/// Returns the rows done.
#[inline(always)]
fn tile<S: Simd, V: Vector<S>, const ROWS: usize>(
    simd: S,
    left: Left,
    right: &[f32],
    columns: usize,
    output: &mut [f32],
    accumulate: bool,
) -> usize {
    let last = left.depth - 1;
    assert!((ROWS - 1) * left.row_step + last * left.depth_step < left.values.len());
    assert!(last * columns + V::LEN <= right.len());
    let mut sums = [V::splat(simd, 0.0); ROWS];
    if accumulate {
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = get(simd, output, row * columns);
        }
    }
    for k in 0..left.depth {
        // SAFETY: the assertions above cover the largest index into each side.
        let weights: V = unsafe { get_unchecked(simd, right, k * columns) };
        for (row, sum) in sums.iter_mut().enumerate() {
            let value =
                unsafe { *left.values.get_unchecked(row * left.row_step + k * left.depth_step) };
            *sum = weights.mul_add(V::splat(simd, value), *sum);
        }
    }
    for (row, sum) in sums.into_iter().enumerate() {
        put(sum, output, row * columns);
    }
    ROWS
}
