//! The matrix product behind every pointwise layer.
//!
//! These matrices are narrow, and a block of them is in cache already, so packing both sides, as
//! general libraries do, does not pay. This product reads them where they lie.

use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16};

use super::epilogue::{Epilogue, finish_each};
use super::simd::*;

/// Rows of a register tile. With 16 columns they take 12 of AVX2's 16 registers, and with 64
/// columns 24 of AVX-512's 32.
const TILE: usize = 6;

/// With no more rows than this, reading `right` takes longer than multiplying.
const FEW_ROWS: usize = 16;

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

/// Some of the depth, for all rows and columns.
struct Stretch<'a> {
    left: Left<'a>,
    right: &'a [f32],
    columns: usize,
    accumulate: bool,
    epilogue: Option<Epilogue<'a>>,
}

/// What becomes of a product.
#[derive(Clone, Copy)]
pub enum Output<'a> {
    Overwrite(Option<Epilogue<'a>>),
    Add,
}

/// `left × right` into `output`. Both of these have rows of `columns`. Each element is summed in
/// the order of the depth, whatever the blocks.
pub fn product(left: Left, right: &[f32], columns: usize, output: &mut [f32], how: Output) {
    // A strip of `right` must stay in the nearest cache, and on few pages. Where it comes from
    // further away, the processor fetches only a few of its rows ahead.
    let streams = left.rows <= FEW_ROWS && right.len() > 48 << 10;
    let most = if streams { 16 } else { ((32 << 10) / columns).clamp(64, 128) };
    let (whole, length) = (left.depth, left.depth.div_ceil(left.depth.div_ceil(most)));
    for first in (0..whole).step_by(length) {
        let depth = length.min(whole - first);
        let left = Left { values: &left.values[first * left.depth_step..], depth, ..left };
        let right = &right[first * columns..][..depth * columns];
        let (accumulate, epilogue) = match how {
            Output::Overwrite(epilogue) => (first > 0, epilogue.filter(|_| first + depth == whole)),
            Output::Add => (true, None),
        };
        let stretch = Stretch { left, right, columns, accumulate, epilogue };
        dispatch!(Level::new(), simd => multiply(simd, &stretch, output));
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, stretch: &Stretch, output: &mut [f32]) {
    let (wide, mut column) = (register(simd) == 16, 0);
    while column < stretch.columns {
        let (at, rest) = (column, stretch.columns - column);
        column += match rest {
            // Five vectors are better as three and two.
            33..=48 | 65..=80 if wide => strip::<S, f32x16<S>, 3>(simd, stretch, at, output),
            49.. if wide => strip::<S, f32x16<S>, 4>(simd, stretch, at, output),
            17.. if wide => strip::<S, f32x16<S>, 2>(simd, stretch, at, output),
            16.. => strip::<S, f32x16<S>, 1>(simd, stretch, at, output),
            8.. => strip::<S, f32x8<S>, 1>(simd, stretch, at, output),
            _ => strip::<S, f32x4<S>, 1>(simd, stretch, at, output),
        };
    }
}

/// Returns the columns done. Where they run out, the last vector overlaps the one before.
#[inline(always)]
fn strip<S: Simd, V: Vector<S>, const VECTORS: usize>(
    simd: S,
    stretch: &Stretch,
    column: usize,
    output: &mut [f32],
) -> usize {
    let width = (stretch.columns - column).min(VECTORS * V::LEN);
    let mut starts: [usize; VECTORS] = std::array::from_fn(|vector| column + vector * V::LEN);
    starts[VECTORS - 1] = column + width - V::LEN;
    let mut row = 0;
    while row < stretch.left.rows {
        row += match stretch.left.rows - row {
            1 => tile::<S, V, 1, VECTORS>(simd, stretch, row, starts, output),
            2 | 3 => tile::<S, V, 2, VECTORS>(simd, stretch, row, starts, output),
            4 | 5 | 8 => tile::<S, V, 4, VECTORS>(simd, stretch, row, starts, output),
            _ => tile::<S, V, TILE, VECTORS>(simd, stretch, row, starts, output),
        };
    }
    width
}

/// Returns the rows done.
#[inline(always)]
fn tile<S: Simd, V: Vector<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    &Stretch { left, right, columns, accumulate, epilogue }: &Stretch,
    first: usize,
    starts: [usize; VECTORS],
    output: &mut [f32],
) -> usize {
    let (values, last) = (&left.values[first * left.row_step..], left.depth - 1);
    let output = &mut output[first * columns..][..ROWS * columns];
    assert!((ROWS - 1) * left.row_step + last * left.depth_step < values.len());
    assert!(left.depth * columns <= right.len() && starts.iter().all(|at| at + V::LEN <= columns));
    let mut sums = [[V::splat(simd, 0.0); VECTORS]; ROWS];
    // SAFETY, of all below: the slicing and the assertions cover the largest index of each side.
    if accumulate {
        for (row, sums) in sums.iter_mut().enumerate() {
            for (sum, at) in sums.iter_mut().zip(starts) {
                *sum = unsafe { get_unchecked(simd, output, row * columns + at) };
            }
        }
    }
    for k in 0..left.depth {
        let mut weights = [V::splat(simd, 0.0); VECTORS];
        for (weight, at) in weights.iter_mut().zip(starts) {
            *weight = unsafe { get_unchecked(simd, right, k * columns + at) };
        }
        for (row, sums) in sums.iter_mut().enumerate() {
            let value = unsafe { *values.get_unchecked(row * left.row_step + k * left.depth_step) };
            for (sum, weight) in sums.iter_mut().zip(weights) {
                *sum = weight.mul_add(V::splat(simd, value), *sum);
            }
        }
    }
    for (vector, at) in starts.into_iter().enumerate() {
        let mut column = [V::splat(simd, 0.0); ROWS];
        for (sum, row) in column.iter_mut().zip(&sums) {
            *sum = row[vector];
        }
        finish_each(
            simd,
            epilogue,
            at,
            column,
            #[inline(always)]
            |row, sum| unsafe { put_unchecked(sum, output, row * columns + at) },
        );
    }
    ROWS
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn every_width_and_height_of_tile_adds_its_part_once() {
        let numbers = |len: usize| (0..len).map(|at| (at * 7 % 11) as f32).collect::<Vec<_>>();
        for (rows, depth, columns) in iproduct!(1..=9, [1, 131], (4..=148).step_by(4)) {
            let (left, right) = (numbers(rows * depth), numbers(depth * columns));
            let mut output = vec![1.0; rows * columns];
            product(Left::row_major(&left, depth), &right, columns, &mut output, Output::Add);
            let plain = iproduct!(0..rows, 0..columns).map(|(row, column)| {
                (0..depth)
                    .fold(1.0, |sum, k| sum + left[row * depth + k] * right[k * columns + column])
            });
            assert!(plain.eq(output), "{rows} x {depth} x {columns}");
        }
    }
}
