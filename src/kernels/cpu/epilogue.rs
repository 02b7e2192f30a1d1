//! The scale, shift and activation that a kernel applies while its sums are still in registers.

use super::cursor::Cursor;
use super::simd::*;
use crate::kernels::graph::Activation;

#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    /// The scale of each channel, then the shift.
    pub affine: &'a [f32],
    pub activation: Activation,
}

impl Epilogue<'_> {
    #[inline(always)]
    pub fn channels(self) -> usize {
        self.affine.len() / 2
    }
}

/// Writes the first `rows` of a register tile, after the epilogue if any. Its vectors are of the
/// channels from `first` plus each of `starts` on.
///
/// # Safety
/// `output` is at channel `first` of the tile's first row, and steps by rows. It has those rows and
/// channels, and so has the epilogue.
#[inline(always)]
pub unsafe fn store_tile<S: Simd, V: Vector<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    epilogue: Option<Epilogue>,
    (first, starts): (usize, [usize; VECTORS]),
    (mut sums, rows): ([[V; VECTORS]; ROWS], usize),
    mut output: Cursor,
) {
    const { assert!(ROWS <= 8 && VECTORS <= 4) };
    if let Some(epilogue @ Epilogue { affine, activation }) = epilogue {
        with_constant!(ACTIVATION = activation, {
            unrolled!(VECTOR in 0..4, {
                if let Some(at) = starts.get(VECTOR) {
                    let scale: V = unsafe { get_unchecked(simd, affine, first + at) };
                    let shift = unsafe { get_unchecked(simd, affine, epilogue.channels() + first + at) };
                    for row in &mut sums {
                        row[VECTOR] = activate(simd, ACTIVATION, row[VECTOR].mul_add(scale, shift));
                    }
                }
            });
        });
    }
    unrolled!(ROW in 0..8, {
        if let Some(row) = sums.get(ROW).filter(|_| ROW < rows) {
            unrolled!(VECTOR in 0..4, {
                if let Some(&at) = starts.get(VECTOR) {
                    unsafe { output.put(row[VECTOR], at) };
                }
            });
            output.advance();
        }
    });
}
