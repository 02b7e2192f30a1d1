//! Slides a window along rows in registers. Taps that fall outside the map are left out, so nothing
//! is padded.

use std::ops::Range;

use super::bands::Band;
use crate::kernels::cpu::cursor::Cursor;
use crate::kernels::cpu::epilogue::{Epilogue, store_tile};
use crate::kernels::cpu::prefetch::Prefetch;
use crate::kernels::cpu::simd::*;
use crate::kernels::graph::{Shape, Window};

/// Calls `kernel::<S, V, SIZE, STRIDE>(simd, arguments…)` with the widest `V` that fits both a
/// register and `channels`.
macro_rules! specialised {
    ([$($constant:literal),*], $channels:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!(simd: S => match $channels.min(S::REGISTER) {
            16.. => $kernel::<_, <S as Simd>::X16, $($constant),*>(simd, $($argument),*),
            8.. => $kernel::<_, <S as Simd>::X8, $($constant),*>(simd, $($argument),*),
            _ => $kernel::<_, <S as Simd>::X4, $($constant),*>(simd, $($argument),*),
        })
    };
    ($window:expr, $channels:expr, $kernel:ident $arguments:tt) => {
        match ($window.size, $window.stride) {
            (3, 1) => specialised!([3, 1], $channels, $kernel $arguments),
            (3, 2) => specialised!([3, 2], $channels, $kernel $arguments),
            (5, 1) => specialised!([5, 1], $channels, $kernel $arguments),
            (5, 2) => specialised!([5, 2], $channels, $kernel $arguments),
            _ => unreachable!("windows are 3 or 5 wide, with a stride of 1 or 2"),
        }
    };
}

pub(super) use specialised;

/// What gives the `rows` of a map of this `shape`.
pub struct Convolution<'a> {
    pub source: &'a Band<'a>,
    pub weights: &'a [f32],
    pub window: Window,
    pub rows: Range<usize>,
    pub shape: Shape,
    pub epilogue: Option<Epilogue<'a>>,
}

impl Convolution<'_> {
    pub fn run(&self, output: &mut [f32]) {
        if self.source.shape.channels == 1 {
            assert_eq!([self.window.size, self.window.stride], [3, 2], "the stem's window");
            return specialised!([3, 2, true], self.shape.channels, convolve(self, output));
        }
        specialised!(self.window, self.shape.channels, depthwise(self, output));
    }
}

#[inline(always)]
fn depthwise<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize>(
    simd: S,
    convolution: &Convolution,
    output: &mut [f32],
) {
    convolve::<S, V, SIZE, STRIDE, false>(simd, convolution, output)
}

/// The first channel of each vector. Where the channels run out, the last overlaps the one before.
#[inline(always)]
pub fn vectors(channels: usize, len: usize) -> impl Iterator<Item = usize> {
    (0..channels.div_ceil(len)).map(move |vector| (vector * len).min(channels - len))
}

/// Each result is summed in the order of the taps.
#[inline(always)]
fn convolve<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize, const STEM: bool>(
    simd: S,
    convolution @ &Convolution { source, weights, ref rows, shape, .. }: &Convolution,
    output: &mut [f32],
) {
    if const { V::LEN > S::REGISTER } {
        return;
    }
    let Shape { width, channels, .. } = shape;
    assert!(V::LEN <= channels && SIZE * SIZE * channels <= weights.len());
    assert!(convolution.epilogue.is_none_or(|epilogue| epilogue.channels() == channels));
    assert_eq!(source.shape.channels, if STEM { 1 } else { channels });
    assert_eq!(source.shape.width.div_ceil(STRIDE), width);
    for (row, results) in rows.clone().zip(output.chunks_exact_mut(width * channels)) {
        let lines =
            std::array::from_fn(|down| source.row((row * STRIDE + down).wrapping_sub(SIZE / 2)));
        let (row, mut first) = (Row::<SIZE, STRIDE, STEM> { convolution, lines }, 0);
        while first < width {
            first += match width - first {
                // Eight sums hide a multiply-add's latency.
                8.. => row.tile::<S, V, 8>(simd, first, results),
                4.. => row.tile::<S, V, 4>(simd, first, results),
                _ => row.tile::<S, V, 2>(simd, first, results),
            };
        }
    }
}

/// One row of results, with the source's row for each row of the window.
struct Row<'a, const SIZE: usize, const STRIDE: usize, const STEM: bool> {
    convolution: &'a Convolution<'a>,
    lines: [Option<&'a [f32]>; SIZE],
}

impl<const SIZE: usize, const STRIDE: usize, const STEM: bool> Row<'_, SIZE, STRIDE, STEM> {
    /// Writes all channels of `TILE` pixels from `first` on, and returns `TILE`. Only a tile of two
    /// may reach past the row's end.
    #[inline(always)]
    fn tile<S: Simd, V: Vector<S>, const TILE: usize>(
        &self,
        simd: S,
        first: usize,
        results: &mut [f32],
    ) -> usize {
        let &Convolution { source, weights, shape, epilogue, .. } = self.convolution;
        let (pad, Shape { width, channels, .. }) = (SIZE / 2, shape);
        let pixels = if TILE == 2 { 2.min(width - first) } else { TILE };
        // The source columns: the first, how many there are, and the last that lies under a pixel
        // that is sure to be in the map.
        let (start, reach) = ((first * STRIDE).wrapping_sub(pad), (TILE - 1) * STRIDE + SIZE);
        let last = if TILE == 2 { 0 } else { (TILE - 1) * STRIDE };
        let (columns, step) = (source.shape.width, if STEM { 1 } else { channels });
        let results = Cursor::writing(results, channels).plus(first * channels);
        for c in vectors(channels, V::LEN) {
            Prefetch::once();
            let corner = start.wrapping_mul(step).wrapping_add(if STEM { 0 } else { c });
            let mut sums = [[V::splat(simd, 0.0)]; TILE];
            let mut weight = Cursor::new(weights, channels).plus(c);
            for line in &self.lines {
                let Some(line) = line else {
                    weight = weight.skip(SIZE);
                    continue;
                };
                let mut taps = [V::splat(simd, 0.0); SIZE];
                for tap in &mut taps {
                    // SAFETY, here and below: the rows are whole, and `convolve` asserts the rest.
                    *tap = unsafe { weight.get(simd, 0) };
                    weight.advance();
                }
                let mut at = Cursor::new(line, step).plus(corner);
                unrolled!(STEP in 0..19, {
                    let sure = STEP.wrapping_sub(pad) <= last;
                    if STEP < reach && (sure || start.wrapping_add(STEP) < columns) {
                        let value = match STEM {
                            true => V::splat(simd, unsafe { at.float(STEP) }),
                            false => unsafe { at.get(simd, 0) },
                        };
                        for (p, [sum]) in sums.iter_mut().enumerate() {
                            if let Some(&tap) = taps.get(STEP.wrapping_sub(p * STRIDE)) {
                                *sum = value.mul_add(tap, *sum);
                            }
                        }
                    }
                    if !STEM {
                        at.advance();
                    }
                });
            }
            unsafe { store_tile(simd, epilogue, (c, [0]), (sums, pixels), results.plus(c)) };
        }
        TILE
    }
}
