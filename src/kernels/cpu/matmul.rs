//! The matrix product behind every pointwise layer.
//!
//! These matrices are narrow, and a block of them is in cache already, so packing both sides for
//! each product, as general libraries do, does not pay. Only weights that stay the same for many
//! products are packed.

use std::hint::black_box;
use std::ops::Range;

use itertools::Itertools;

use super::cursor::Cursor;
use super::epilogue::{Epilogue, store_tile};
use super::floats::{Floats, LINE};
use super::prefetch::{self, Prefetch};
use super::simd::*;

/// Rows of a register tile. With 16 columns they take 12 of AVX2's 16 registers, and with 64
/// columns 24 of AVX-512's 32.
const TILE: usize = 6;

/// With no more rows than this, reading `right` takes longer than multiplying.
const FEW_ROWS: usize = 16;

/// So many weights are seldom still in a near cache.
const FAR_WEIGHTS: usize = 40 << 10;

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

/// `depth` × `columns`.
#[derive(Clone, Copy)]
pub enum Right<'a> {
    RowMajor(&'a [f32]),
    /// As [`pack`] leaves it.
    Packed(&'a [f32]),
}

/// Some of the depth, for all rows and some columns.
#[derive(Clone, Copy)]
struct Strip<'a> {
    left: Left<'a>,
    /// From the strip's first column on.
    right: &'a [f32],
    right_step: usize,
    first_column: usize,
    width: usize,
    /// Of the whole output.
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

/// The columns of each strip, which is as wide as a register tile.
fn strips(columns: usize) -> impl Iterator<Item = Range<usize>> {
    let wide = dispatch!(_: S => S::REGISTER == 16);
    let strip = move |first: usize| {
        let rest = columns - first;
        let most = match rest {
            // Two vectors alone have too few multiply-adds for their loads.
            65..=96 if wide => 48,
            17.. if wide => 64,
            // Eight columns alone would leave the multiply-adds waiting for each other.
            17..=24 => 24,
            16.. => 16,
            8.. => 8,
            _ => 4,
        };
        (rest > 0).then(|| first..first + most.min(rest))
    };
    std::iter::successors(strip(0), move |before| strip(before.end))
}

/// Puts each strip's rows together, so that a product reads the matrix from start to end.
pub fn pack(right: &[f32], columns: usize) -> Floats {
    let mut packed = Floats::zeros(right.len());
    let mut rest = &mut packed[..];
    for strip in strips(columns) {
        for row in right.chunks_exact(columns) {
            let place = rest.split_off_mut(..strip.len()).expect("the strips fit");
            place.copy_from_slice(&row[strip.clone()]);
        }
    }
    packed
}

/// Cuts a packed matrix into up to so many `parts`, each a packed matrix of some of its columns.
pub fn cut(packed: &[f32], columns: usize, parts: usize) -> Vec<(&[f32], usize)> {
    // Only before whole strips of 64, and not near the end, do both sides keep their strips.
    let (depth, step) = (packed.len() / columns, (columns / parts / 64).max(1) * 64);
    let starts = (0..columns.saturating_sub(32).max(1)).step_by(step).take(parts);
    let part = |(first, end)| (&packed[first * depth..end * depth], end - first);
    starts.chain([columns]).tuple_windows().map(part).collect()
}

/// `left × right` into `output`. Both of these have rows of `columns`. Each element is summed in
/// the order of the depth, whatever the blocks.
pub fn product(left: Left, right: Right, columns: usize, output: &mut [f32], how: Output) {
    // A strip of `right` must stay in the nearest cache, and on few pages. Where it comes from
    // further away, the processor fetches only a few of its rows ahead.
    let most = match right {
        Right::Packed(_) => left.depth,
        Right::RowMajor(values) if left.rows <= FEW_ROWS && values.len() > 48 << 10 => 16,
        Right::RowMajor(_) => ((32 << 10) / columns).clamp(64, 128),
    };
    let (whole, length) = (left.depth, left.depth.div_ceil(left.depth.div_ceil(most)));
    for first in (0..whole).step_by(length) {
        let depth = length.min(whole - first);
        let left = Left { values: &left.values[first * left.depth_step..], depth, ..left };
        let (accumulate, epilogue) = match how {
            Output::Overwrite(epilogue) => (first > 0, epilogue.filter(|_| first + depth == whole)),
            Output::Add => (true, None),
        };
        for own in strips(columns) {
            let (first_column, width) = (own.start, own.len());
            let (right, right_step) = match right {
                Right::RowMajor(values) => (&values[first * columns + first_column..], columns),
                Right::Packed(values) => {
                    if values.len() > FAR_WEIGHTS && left.rows > 1 {
                        // As much of the next strip as this one's tiles can ask for.
                        let next = &values[own.end * whole..];
                        let lines = left.rows.div_ceil(TILE) * depth;
                        prefetch::queue(
                            &next[..next.len().min(width * depth).min(lines * LINE)],
                            0,
                        );
                    }
                    (&values[first_column * whole + first * width..], width)
                }
            };
            let strip = Strip {
                left,
                right,
                right_step,
                first_column,
                width,
                columns,
                accumulate,
                epilogue,
            };
            dispatch!(simd: S => multiply(simd, &strip, output));
        }
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, strip: &Strip, output: &mut [f32]) {
    match strip.width {
        ..8 => tiles::<S, S::X4, 1, TILE>(simd, strip, output),
        8 => tiles::<S, S::X8, 1, TILE>(simd, strip, output),
        9..=16 => tiles::<S, S::X16, 1, TILE>(simd, strip, output),
        _ if const { S::REGISTER < 16 } => tiles::<S, S::X8, 3, 3>(simd, strip, output),
        17..=32 => tiles::<S, S::X16, 2, TILE>(simd, strip, output),
        33..=48 => tiles::<S, S::X16, 3, TILE>(simd, strip, output),
        _ => tiles::<S, S::X16, 4, TILE>(simd, strip, output),
    }
}

/// Where the columns run out, the last vector overlaps the one before.
#[inline(always)]
fn tiles<S: Simd, V: Vector<S>, const VECTORS: usize, const MOST_ROWS: usize>(
    simd: S,
    strip: &Strip,
    output: &mut [f32],
) {
    let &Strip { left, right, right_step, first_column, width, columns, epilogue, .. } = strip;
    let mut starts: [usize; VECTORS] = std::array::from_fn(|vector| vector * V::LEN);
    starts[VECTORS - 1] = width - V::LEN;
    let [last_row, last_k] = [left.rows - 1, left.depth - 1];
    assert!(last_row * left.row_step + last_k * left.depth_step < left.values.len());
    assert!(last_k * right_step + width <= right.len());
    assert!(left.rows * columns <= output.len() && first_column + width <= columns);
    assert!(starts.iter().all(|at| at + V::LEN <= width));
    assert!(epilogue.is_none_or(|epilogue| epilogue.channels() == columns));
    // If it saw that these are multiples, the compiler would compute them again for every product.
    let mut offsets: [usize; TILE] = black_box(std::array::from_fn(|row| row * left.row_step));
    offsets[0] = 0;
    let mut values = Cursor::new(left.values, left.depth_step);
    let (mut output, mut rest) = (Cursor::writing(output, columns).plus(first_column), left.rows);
    while rest > 0 {
        let at = ([values, output], offsets, starts);
        // SAFETY: no tile has more rows than are left, and the assertions cover all rows.
        let rows = unsafe {
            match rest {
                1 => tile::<S, V, 1, VECTORS>(simd, strip, at),
                2 | 3 if rest < MOST_ROWS => tile::<S, V, 2, VECTORS>(simd, strip, at),
                4 | 5 | 8 if const { MOST_ROWS > 4 } => tile::<S, V, 4, VECTORS>(simd, strip, at),
                _ => tile::<S, V, MOST_ROWS, VECTORS>(simd, strip, at),
            }
        };
        (values, output) = (values.plus(rows * left.row_step), output.plus(rows * columns));
        rest -= rows;
    }
}

/// `offsets` are those of the rows in `left`, and `starts` the vectors' columns. Returns `ROWS`.
///
/// # Safety
/// Both cursors are at the tile's corner, and have `ROWS` rows of the strip from there.
#[inline(always)]
unsafe fn tile<S: Simd, V: Vector<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    strip: &Strip,
    ([mut left, output], offsets, starts): ([Cursor; 2], [usize; TILE], [usize; VECTORS]),
) -> usize {
    let (mut right, depth) = (Cursor::new(strip.right, strip.right_step), strip.left.depth);
    let mut prefetch = Prefetch::over(depth);
    let mut sums = [[V::splat(simd, 0.0); VECTORS]; ROWS];
    if strip.accumulate {
        let mut row = output;
        for sums in &mut sums {
            for (sum, at) in sums.iter_mut().zip(starts) {
                *sum = unsafe { row.get(simd, at) };
            }
            row.advance();
        }
    }
    for _ in 0..depth {
        prefetch.turn();
        let mut weights = [V::splat(simd, 0.0); VECTORS];
        for (weight, at) in weights.iter_mut().zip(starts) {
            *weight = unsafe { right.get(simd, at) };
        }
        for (sums, offset) in sums.iter_mut().zip(offsets) {
            let value = V::splat(simd, unsafe { left.float(offset) });
            for (sum, weight) in sums.iter_mut().zip(weights) {
                *sum = weight.mul_add(value, *sum);
            }
        }
        left.advance();
        right.advance();
    }
    unsafe { store_tile(simd, strip.epilogue, (strip.first_column, starts), (sums, ROWS), output) };
    ROWS
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn every_width_and_height_of_tile_adds_its_part_once() {
        let numbers = |len: usize| (0..len).map(|at| (at * 7 % 11) as f32).collect::<Vec<_>>();
        for (rows, depth, columns) in iproduct!(1..=9, [1, 131], (4..=276).step_by(4)) {
            let (left, right) = (numbers(rows * depth), numbers(depth * columns));
            let plain = iproduct!(0..rows, 0..columns).map(|(row, column)| {
                (0..depth)
                    .fold(1.0, |sum, k| sum + left[row * depth + k] * right[k * columns + column])
            });
            let packed = pack(&right, columns);
            for parts in (2..=4).filter(|_| rows == 1) {
                let of_part = |(part, columns): (&[f32], usize)| {
                    let (left, mut output) = (Left::row_major(&left, depth), vec![1.0; columns]);
                    product(left, Right::Packed(part), columns, &mut output, Output::Add);
                    output
                };
                let output = cut(&packed, columns, parts).into_iter().flat_map(of_part);
                assert!(plain.clone().eq(output), "{depth} x {columns} in {parts} parts");
            }
            for right in [Right::RowMajor(&right), Right::Packed(&packed)] {
                let mut output = vec![1.0; rows * columns];
                product(Left::row_major(&left, depth), right, columns, &mut output, Output::Add);
                assert!(plain.clone().eq(output), "{rows} x {depth} x {columns}");
            }
        }
    }
}
