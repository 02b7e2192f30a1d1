//! The gradient of the stem's weights. Its input has one channel, and needs no gradient.

use super::bands::Band;
use crate::kernels::cpu::cursor::Cursor;
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::prefetch::Prefetch;
use crate::kernels::cpu::simd::*;

const SIZE: usize = 3;
const STRIDE: usize = 2;

/// Writes what the rows in `dy` give to the weights' gradient. `x` is the whole sample.
pub fn stem_gradient(x: &Band, dy: &Band, sums: &mut [f32]) {
    let [height, width] = [dy.rows.len(), dy.shape.width].map(|side| (side - 1) * STRIDE + SIZE);
    // The input is the far smaller map, so padding it costs less than looking out for its edges.
    with_scratch([height * width], |[padded]| {
        padded.fill(0.0);
        for (row, padded) in (dy.rows.start * STRIDE..).zip(padded.chunks_mut(width)) {
            let values = x.row(row.wrapping_sub(SIZE / 2)).unwrap_or_default();
            padded[SIZE / 2..][..values.len()].copy_from_slice(values);
        }
        strips!(dy.shape.channels, correlate(padded, width, dy, sums));
    });
}

#[inline(always)]
fn correlate<S: Simd, V: Vector<S>>(
    simd: S,
    c: usize,
    padded: &[f32],
    line: usize,
    dy: &Band,
    sums: &mut [f32],
) {
    let (width, channels) = (dy.shape.width, dy.shape.channels);
    let mut taps = [V::splat(simd, 0.0); SIZE * SIZE];
    for (row, gradients) in dy.values.chunks_exact(width * channels).enumerate() {
        let mut x = Cursor::new(&padded[row * STRIDE * line..][..SIZE * line], STRIDE);
        let mut dy = Cursor::new(gradients, channels).plus(c);
        let mut prefetch = Prefetch::over(2 * width);
        for _ in 0..width {
            prefetch.turn();
            prefetch.turn();
            // SAFETY: `strips` keeps within the channels, and the padding holds every window.
            let gradient: V = unsafe { dy.get(simd, 0) };
            for (tap, sum) in taps.iter_mut().enumerate() {
                let input = unsafe { x.float(tap / SIZE * line + tap % SIZE) };
                *sum = gradient.mul_add(V::splat(simd, input), *sum);
            }
            x.advance();
            dy.advance();
        }
    }
    for (tap, sum) in taps.into_iter().enumerate() {
        put(sum, sums, tap * channels + c);
    }
}
