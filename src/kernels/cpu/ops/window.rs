//! Slides a window along rows in registers. Taps that fall outside the map are left out, so nothing
//! is padded.

use std::ops::Range;

use super::bands::Band;
use crate::kernels::cpu::epilogue::{Epilogue, finish_each};
use crate::kernels::cpu::prefetch::Prefetch;
use crate::kernels::cpu::simd::*;
use crate::kernels::graph::{Shape, Window};

/// The pixels of a register tile for the weights' gradient, whose sums take up to ten registers.
const GRADIENT_TILE: usize = 4;

/// Calls `kernel::<S, V, SIZE, STRIDE, STEM>(simd, arguments…)` with the widest `V` that fits both a
/// register and `channels`.
macro_rules! specialised {
    ($window:expr, $stem:expr, $channels:expr, $kernel:ident $arguments:tt) => {
        match ($window.size, $window.stride, $stem) {
            (3, 1, false) => specialised!([3, 1, false], $channels, $kernel $arguments),
            (3, 2, false) => specialised!([3, 2, false], $channels, $kernel $arguments),
            (5, 1, false) => specialised!([5, 1, false], $channels, $kernel $arguments),
            (5, 2, false) => specialised!([5, 2, false], $channels, $kernel $arguments),
            (3, 2, true) => specialised!([3, 2, true], $channels, $kernel $arguments),
            _ => unreachable!("windows are 3 or 5 wide with a stride of 1 or 2; the stem's is 3 and 2"),
        }
    };
    ([$($constant:literal),*], $channels:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!(simd: S => match $channels.min(S::REGISTER) {
            16.. => $kernel::<_, <S as Simd>::X16, $($constant),*>(simd, $($argument),*),
            8.. => $kernel::<_, <S as Simd>::X8, $($constant),*>(simd, $($argument),*),
            _ => $kernel::<_, <S as Simd>::X4, $($constant),*>(simd, $($argument),*),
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
        specialised!(self.window, stem, channels, forward(self, output));
    }

    /// The source is the gradient of the layer's output.
    pub fn backward(&self, output: &mut [f32]) {
        specialised!(self.window, false, self.shape.channels, backward(self, output));
    }
}

/// Writes what the input rows in `x` give to the weights' gradient.
pub fn weight_gradient(x: &Band, dy: &Band, window: Window, sums: &mut [f32]) {
    specialised!(window, x.shape.channels == 1, dy.shape.channels, correlate(x, dy, sums));
}

#[inline(always)]
fn forward<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize, const STEM: bool>(
    simd: S,
    convolution: &Convolution,
    output: &mut [f32],
) {
    if const { V::LEN <= S::REGISTER } {
        convolve::<S, V, SIZE, STRIDE, STEM, false>(simd, convolution, output)
    }
}

#[inline(always)]
fn backward<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize, const STEM: bool>(
    simd: S,
    convolution: &Convolution,
    output: &mut [f32],
) {
    if const { V::LEN <= S::REGISTER && !STEM } {
        convolve::<S, V, SIZE, STRIDE, STEM, true>(simd, convolution, output)
    }
}

/// The first channel of each vector. Where the channels run out, the last overlaps the one before.
#[inline(always)]
fn vectors(channels: usize, len: usize) -> impl Iterator<Item = usize> {
    (0..channels.div_ceil(len)).map(move |vector| (vector * len).min(channels - len))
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

/// Each result is summed in the order of the taps.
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
    convolution @ &Convolution { source, weights, ref rows, shape, .. }: &Convolution,
    output: &mut [f32],
) {
    let (pad, Shape { width, channels, .. }) = (SIZE / 2, shape);
    assert!(V::LEN <= channels && SIZE * SIZE * channels <= weights.len());
    assert_eq!(source.shape.channels, if STEM { 1 } else { channels });
    let [wide, narrow] =
        if BACK { [width, source.shape.width] } else { [source.shape.width, width] };
    assert_eq!(wide.div_ceil(STRIDE), narrow);
    for (row, results) in rows.clone().zip(output.chunks_exact_mut(width * channels)) {
        let lines = std::array::from_fn(|down| match (BACK, (row + pad).wrapping_sub(down)) {
            (false, _) => source.row((row * STRIDE + down).wrapping_sub(pad)),
            (true, spread) if spread % STRIDE == 0 => source.row(spread / STRIDE),
            _ => None,
        });
        let (row, mut first) = (Row::<SIZE, STRIDE, STEM, BACK> { convolution, lines }, 0);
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
struct Row<'a, const SIZE: usize, const STRIDE: usize, const STEM: bool, const BACK: bool> {
    convolution: &'a Convolution<'a>,
    lines: [Option<&'a [f32]>; SIZE],
}

impl<const SIZE: usize, const STRIDE: usize, const STEM: bool, const BACK: bool>
    Row<'_, SIZE, STRIDE, STEM, BACK>
{
    /// Writes all channels of `TILE` pixels from `first` on, which is even, and returns `TILE`. Only
    /// a tile of two may reach past the row's end.
    #[inline(always)]
    fn tile<S: Simd, V: Vector<S>, const TILE: usize>(
        &self,
        simd: S,
        first: usize,
        results: &mut [f32],
    ) -> usize {
        let &Convolution { source, weights, shape, epilogue, .. } = self.convolution;
        let (pad, Shape { width, channels, .. }) = (SIZE / 2, shape);
        let pixels = if TILE == 2 { 1 } else { TILE };
        // The source columns: how far back from the tile's own they begin, how many there are, and
        // the last that lies under one of the `pixels` that are sure to be in the map.
        let (lead, reach, last) = match BACK {
            true => {
                (pad / STRIDE, pad / STRIDE + (TILE - 1 + pad) / STRIDE + 1, (pixels - 1) / STRIDE)
            }
            false => (pad, (TILE - 1) * STRIDE + SIZE, (pixels - 1) * STRIDE),
        };
        let start = if BACK { first / STRIDE } else { first * STRIDE }.wrapping_sub(lead);
        for c in vectors(channels, V::LEN) {
            Prefetch::once();
            let mut sums = [V::splat(simd, 0.0); TILE];
            for (down, line) in self.lines.iter().enumerate() {
                let Some(line) = line else { continue };
                let mut taps = [V::splat(simd, 0.0); SIZE];
                for (at, tap) in (down * SIZE..).zip(&mut taps) {
                    // SAFETY, here and below: the rows are whole, and `convolve` asserts the rest.
                    *tap = unsafe { get_unchecked(simd, weights, at * channels + c) };
                }
                unrolled!(STEP in 0..19, {
                    let offset = if BACK { (reach - 1).wrapping_sub(STEP) } else { STEP };
                    let (column, sure) =
                        (start.wrapping_add(offset), offset.wrapping_sub(lead) <= last);
                    if offset < reach && (sure || column < source.shape.width) {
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
                    if p < pixels || first + p < width {
                        unsafe { put_unchecked(sum, results, (first + p) * channels + c) };
                    }
                },
            );
        }
        TILE
    }
}

#[inline(always)]
fn correlate<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize, const STEM: bool>(
    simd: S,
    x: &Band,
    dy: &Band,
    sums: &mut [f32],
) {
    if const { V::LEN > S::REGISTER } {
        return;
    }
    let (pad, Shape { width, channels, .. }) = (SIZE / 2, dy.shape);
    assert!(V::LEN <= channels && x.shape.channels == if STEM { 1 } else { channels });
    assert_eq!(x.shape.width.div_ceil(STRIDE), width);
    for down in 0..SIZE {
        let lines = dy.rows.clone().zip(dy.values.chunks_exact(width * channels));
        let lines: Vec<_> = lines
            .filter_map(|(row, line)| Some([x.row((row * STRIDE + down).wrapping_sub(pad))?, line]))
            .collect();
        for c in vectors(channels, V::LEN) {
            // Even and odd pixels have sums of their own, so that fewer wait for each other.
            let mut taps = [[V::splat(simd, 0.0); SIZE]; 2];
            let (whole, sizes) = (width - width % GRADIENT_TILE, [x.shape.width, channels]);
            for &lines in &lines {
                Prefetch::once();
                // SAFETY: the rows are whole, and the assertions cover their sizes.
                for first in (0..whole).step_by(GRADIENT_TILE) {
                    unsafe {
                        add_products::<S, V, SIZE, STRIDE, STEM, GRADIENT_TILE>(
                            simd,
                            lines,
                            sizes,
                            [first, c],
                            &mut taps,
                        )
                    };
                }
                for first in whole..width {
                    unsafe {
                        add_products::<S, V, SIZE, STRIDE, STEM, 1>(
                            simd,
                            lines,
                            sizes,
                            [first, c],
                            &mut taps,
                        )
                    };
                }
            }
            for (across, (even, odd)) in taps[0].into_iter().zip(taps[1]).enumerate() {
                put(even + odd, sums, (down * SIZE + across) * channels + c);
            }
        }
    }
}

/// # Safety
/// `dy` has `TILE` pixels from `first` on, and `x` has the `width` that gives its row.
#[inline(always)]
unsafe fn add_products<
    S: Simd,
    V: Vector<S>,
    const SIZE: usize,
    const STRIDE: usize,
    const STEM: bool,
    const TILE: usize,
>(
    simd: S,
    [x, dy]: [&[f32]; 2],
    [width, channels]: [usize; 2],
    [first, c]: [usize; 2],
    taps: &mut [[V; SIZE]; 2],
) {
    let mut gradients = [V::splat(simd, 0.0); TILE];
    for (p, gradient) in gradients.iter_mut().enumerate() {
        *gradient = unsafe { get_unchecked(simd, dy, (first + p) * channels + c) };
    }
    unrolled!(STEP in 0..19, {
        let column = (first * STRIDE + STEP).wrapping_sub(SIZE / 2);
        let sure = STEP.wrapping_sub(SIZE / 2) <= (TILE - 1) * STRIDE;
        if STEP < (TILE - 1) * STRIDE + SIZE && (sure || column < width) {
            let value = unsafe { pixel::<S, V, STEM>(simd, x, column, [c, channels]) };
            for (p, &gradient) in gradients.iter().enumerate() {
                if let Some(tap) = taps[p % 2].get_mut(STEP.wrapping_sub(p * STRIDE)) {
                    *tap = value.mul_add(gradient, *tap);
                }
            }
        }
    });
}
