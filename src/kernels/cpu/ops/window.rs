//! Slides a window along rows in registers. Taps that fall outside the map are left out, so nothing
//! is padded.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16};

use super::bands::Band;
use crate::kernels::cpu::epilogue::{Epilogue, finish_each};
use crate::kernels::cpu::simd::*;
use crate::kernels::graph::{Shape, Window};

/// The pixels of a register tile: enough sums to hide a multiply-add's latency.
const TILE: usize = 8;
/// The same for the weights' gradient, whose sums take up to ten registers.
const GRADIENT_TILE: usize = 4;

/// Calls `kernel::<S, V, SIZE, STRIDE, STEM>(simd, first channel, arguments…)` for strips that cover
/// `channels`, each one register wide.
macro_rules! each_strip {
    ($window:expr, $stem:expr, $channels:expr, $kernel:ident $arguments:tt) => {
        match ($window.size, $window.stride, $stem) {
            (3, 1, false) => each_strip!([3, 1, false], $channels, $kernel $arguments),
            (3, 2, false) => each_strip!([3, 2, false], $channels, $kernel $arguments),
            (5, 1, false) => each_strip!([5, 1, false], $channels, $kernel $arguments),
            (5, 2, false) => each_strip!([5, 2, false], $channels, $kernel $arguments),
            (3, 2, true) => each_strip!([3, 2, true], $channels, $kernel $arguments),
            _ => unreachable!("windows are 3 or 5 wide with a stride of 1 or 2; the stem's is 3 and 2"),
        }
    };
    ([$($constant:literal),*], $channels:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!(Level::new(), simd => {
            let mut c = 0;
            while c < $channels {
                let width = ($channels - c).min(register(simd));
                c += match width {
                    16.. => $kernel::<_, f32x16<_>, $($constant),*>(simd, c, $($argument),*),
                    8.. => $kernel::<_, f32x8<_>, $($constant),*>(simd, c, $($argument),*),
                    _ => $kernel::<_, f32x4<_>, $($constant),*>(simd, c, $($argument),*),
                };
            }
        })
    };
}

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
    /// The source is the layer's input.
    pub fn forward(&self, output: &mut [f32]) {
        let (stem, channels) = (self.source.shape.channels == 1, self.shape.channels);
        each_strip!(self.window, stem, channels, forward(self, output));
    }

    /// The source is the gradient of the layer's output.
    pub fn backward(&self, output: &mut [f32]) {
        each_strip!(self.window, false, self.shape.channels, backward(self, output));
    }
}

/// Writes what the input rows in `x` give to the weights' gradient.
pub fn weight_gradient(x: &Band, dy: &Band, window: Window, sums: &mut [f32]) {
    each_strip!(window, x.shape.channels == 1, dy.shape.channels, correlate(x, dy, sums));
}

#[inline(always)]
fn forward<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize, const STEM: bool>(
    simd: S,
    c: usize,
    convolution: &Convolution,
    output: &mut [f32],
) -> usize {
    convolve::<S, V, SIZE, STRIDE, STEM, false>(simd, c, convolution, output)
}

#[inline(always)]
fn backward<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize, const STEM: bool>(
    simd: S,
    c: usize,
    convolution: &Convolution,
    output: &mut [f32],
) -> usize {
    convolve::<S, V, SIZE, STRIDE, STEM, true>(simd, c, convolution, output)
}

/// # Safety
/// `row` has that column, with one channel if `STEM`, else with a vector from `c` on.
#[inline(always)]
unsafe fn pixel<S: Simd, V: Vector<S>, const STEM: bool>(
    simd: S,
    row: &[f32],
    column: usize,
    [c, channels]: [usize; 2],
) -> V {
    unsafe {
        if STEM {
            V::splat(simd, *row.get_unchecked(column))
        } else {
            get_unchecked(simd, row, column * channels + c)
        }
    }
}

/// Repeats `body` with `name` a constant, for every source column that a tile can reach. The
/// compiler would leave a loop of this length rolled, and the sums in memory.
macro_rules! unrolled {
    ($name:ident, $body:block) => {
        unrolled!($name, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18)
    };
    ($name:ident, $body:block, $($value:literal)*) => {
        $({
            const $name: usize = $value;
            $body
        })*
    };
}

/// Returns the channels done. Each result is summed in the order of the taps.
#[inline(always)]
fn convolve<
    S: Simd,
    V: Vector<S>,
    const SIZE: usize,
    const STRIDE: usize,
    const STEM: bool,
    const BACK: bool,
>(
    simd: S,
    c: usize,
    &Convolution { source, weights, ref rows, shape, epilogue, .. }: &Convolution,
    output: &mut [f32],
) -> usize {
    let (pad, Shape { width, channels, .. }) = (SIZE / 2, shape);
    assert!(c + V::LEN <= channels && SIZE * SIZE * channels <= weights.len());
    assert_eq!(source.shape.channels, if STEM { 1 } else { channels });
    // The source columns of a tile: how many, and how far back from its own they begin.
    let lead = if BACK { pad / STRIDE } else { pad };
    let reach =
        if BACK { lead + (TILE - 1 + pad) / STRIDE + 1 } else { (TILE - 1) * STRIDE + SIZE };
    for (row, results) in rows.clone().zip(output.chunks_exact_mut(width * channels)) {
        for first in (0..width).step_by(TILE) {
            let start = if BACK { first / STRIDE } else { first * STRIDE }.wrapping_sub(lead);
            let mut sums = [V::splat(simd, 0.0); TILE];
            for down in 0..SIZE {
                let line = match (BACK, (row + pad).wrapping_sub(down)) {
                    (false, _) => source.row((row * STRIDE + down).wrapping_sub(pad)),
                    (true, spread) if spread % STRIDE == 0 => source.row(spread / STRIDE),
                    _ => None,
                };
                let Some(line) = line else { continue };
                let mut taps = [V::splat(simd, 0.0); SIZE];
                for (at, tap) in (down * SIZE..).zip(&mut taps) {
                    // SAFETY: the first assertion covers every tap.
                    *tap = unsafe { get_unchecked(simd, weights, at * channels + c) };
                }
                unrolled!(STEP, {
                    let offset = if BACK { (reach - 1).wrapping_sub(STEP) } else { STEP };
                    let column = start.wrapping_add(offset);
                    if offset < reach && column < source.shape.width {
                        // SAFETY: `line` is a whole row, and the assertions cover its channels.
                        let value =
                            unsafe { pixel::<S, V, STEM>(simd, line, column, [c, channels]) };
                        for (p, sum) in sums.iter_mut().enumerate() {
                            let across = match BACK {
                                true => (p + pad + lead * STRIDE).wrapping_sub(offset * STRIDE),
                                false => offset.wrapping_sub(p * STRIDE),
                            };
                            if across < SIZE {
                                *sum = value.mul_add(taps[across], *sum);
                            }
                        }
                    }
                });
            }
            finish_each(
                simd,
                epilogue.filter(|_| !BACK),
                c,
                sums,
                #[inline(always)]
                |p, sum| {
                    if first + p < width {
                        // SAFETY: `results` is a whole row, and the first assertion covers `c`.
                        unsafe { put_unchecked(sum, results, (first + p) * channels + c) };
                    }
                },
            );
        }
    }
    V::LEN
}

/// Returns the channels done.
#[inline(always)]
fn correlate<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize, const STEM: bool>(
    simd: S,
    c: usize,
    x: &Band,
    dy: &Band,
    sums: &mut [f32],
) -> usize {
    let (pad, Shape { width, channels, .. }) = (SIZE / 2, dy.shape);
    assert!(c + V::LEN <= channels && x.shape.channels == if STEM { 1 } else { channels });
    // Even and odd pixels have sums of their own, so that fewer wait for each other.
    for down in 0..SIZE {
        let mut taps = [[V::splat(simd, 0.0); SIZE]; 2];
        for (row, line) in dy.rows.clone().zip(dy.values.chunks_exact(width * channels)) {
            let Some(inputs) = x.row((row * STRIDE + down).wrapping_sub(pad)) else { continue };
            for first in (0..width).step_by(GRADIENT_TILE) {
                // SAFETY, of both: the rows are whole, and the assertion covers their channels.
                let mut gradients = [V::splat(simd, 0.0); GRADIENT_TILE];
                for (p, gradient) in gradients.iter_mut().enumerate() {
                    if first + p < width {
                        *gradient =
                            unsafe { get_unchecked(simd, line, (first + p) * channels + c) };
                    }
                }
                unrolled!(STEP, {
                    let column = (first * STRIDE + STEP).wrapping_sub(pad);
                    if STEP < (GRADIENT_TILE - 1) * STRIDE + SIZE && column < x.shape.width {
                        let value =
                            unsafe { pixel::<S, V, STEM>(simd, inputs, column, [c, channels]) };
                        for (p, &gradient) in gradients.iter().enumerate() {
                            if let Some(tap) = taps[p % 2].get_mut(STEP.wrapping_sub(p * STRIDE)) {
                                *tap = value.mul_add(gradient, *tap);
                            }
                        }
                    }
                });
            }
        }
        for (across, (even, odd)) in taps[0].into_iter().zip(taps[1]).enumerate() {
            put(even + odd, sums, (down * SIZE + across) * channels + c);
        }
    }
    V::LEN
}
