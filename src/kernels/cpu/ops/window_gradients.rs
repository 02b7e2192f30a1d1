//! Both gradients of a depthwise layer in one pass over its input, which is the larger map.

use super::bands::Band;
use super::window::{specialised, vectors};
use crate::kernels::cpu::cursor::Cursor;
use crate::kernels::cpu::floats::{Floats, LINE};
use crate::kernels::cpu::prefetch::Prefetch;
use crate::kernels::cpu::simd::*;
use crate::kernels::graph::{Activation, Window};

/// Sums for each channel: a row for each tap, then those of `g` and of `g * (z - mean)`.
pub struct Sums {
    /// The last vector of a row has a place of its own, even if its channels overlap the one before.
    values: Floats,
    channels: usize,
}

impl Sums {
    pub fn new(window: Window, channels: usize) -> Self {
        let rows = window.size.pow(2) + 2;
        Self { values: Floats::zeros(rows * channels.next_multiple_of(LINE)), channels }
    }

    pub fn into_rows(self) -> Vec<f32> {
        let Self { values, channels } = self;
        let len = 1 << dispatch!(_: S => channels.min(S::REGISTER)).ilog2();
        let (whole, rest) = (channels - channels % len, channels % len);
        let mut rows = Vec::with_capacity(values.len());
        for row in values.chunks(channels.next_multiple_of(LINE)) {
            rows.extend_from_slice(&row[..whole]);
            if rest > 0 {
                rows.extend_from_slice(&row[whole + len - rest..][..rest]);
            }
        }
        rows
    }
}

pub struct Gradients<'a> {
    /// The input as it is stored. The layer reads `activation(z * scale + shift)`.
    pub z: Band<'a>,
    /// The scale, the shift and the mean.
    pub norm: [&'a [f32]; 3],
    pub activation: Activation,
    /// What the input's gradient goes back through, after `addend` is added to it.
    pub through: Activation,
    pub addend: Option<&'a [f32]>,
    /// The rows of the output's gradient that touch `z`.
    pub dy: &'a Band<'a>,
    pub weights: &'a [f32],
    pub window: Window,
}

impl Gradients<'_> {
    /// Writes `g`, the gradient for the rows of `z`, and adds their part to `sums`.
    pub fn run(&self, g: &mut [f32], sums: &mut Sums) {
        specialised!(self.window, self.z.shape.channels, rows(self, g, &mut sums.values));
    }
}

#[inline(always)]
fn rows<S: Simd, V: Vector<S>, const SIZE: usize, const STRIDE: usize>(
    simd: S,
    layer @ Gradients { z, dy, .. }: &Gradients,
    g: &mut [f32],
    sums: &mut [f32],
) {
    if const { V::LEN > S::REGISTER } {
        return;
    }
    let (width, channels) = (z.shape.width, z.shape.channels);
    let (line, padded) = (width * channels, channels.next_multiple_of(LINE));
    assert!(V::LEN <= channels && layer.norm.iter().all(|it| it.len() >= channels));
    assert!(layer.weights.len() >= SIZE * SIZE * channels);
    assert_eq!([dy.shape.width, dy.shape.channels], [width.div_ceil(STRIDE), channels]);
    assert_eq!(sums.len(), (SIZE * SIZE + 2) * padded);
    let sums = Cursor::writing(sums, padded);
    for (index, (row, g)) in z.rows.clone().zip(g.chunks_exact_mut(line)).enumerate() {
        let lines = std::array::from_fn(|down| {
            let spread = (row + SIZE / 2).wrapping_sub(down);
            dy.row(spread / STRIDE).filter(|_| spread % STRIDE == 0)
        });
        let row = Row::<SIZE, STRIDE> {
            layer,
            lines,
            z: Cursor::new(&z.values[index * line..][..line], channels),
            addend: layer.addend.map(|it| Cursor::new(&it[index * line..][..line], channels)),
            g: Cursor::writing(g, channels),
            sums,
        };
        let mut first = 0;
        while first < width {
            // SAFETY: the rows are whole, and the assertions cover the rest.
            first += unsafe {
                match width - first {
                    8.. if const { S::REGISTER >= 16 } => row.tile::<S, V, 8>(simd, first),
                    4.. => row.tile::<S, V, 4>(simd, first),
                    _ => row.tile::<S, V, 2>(simd, first),
                }
            };
        }
    }
}

/// One row of the input, with the gradient's row for each row of the window.
struct Row<'a, const SIZE: usize, const STRIDE: usize> {
    layer: &'a Gradients<'a>,
    lines: [Option<&'a [f32]>; SIZE],
    z: Cursor<'a>,
    addend: Option<Cursor<'a>>,
    g: Cursor<'a>,
    sums: Cursor<'a>,
}

impl<const SIZE: usize, const STRIDE: usize> Row<'_, SIZE, STRIDE> {
    /// Does all channels of `TILE` pixels from `first` on, and returns `TILE`.
    ///
    /// # Safety
    /// `first` is even. Only a tile of two reaches past the row's end.
    #[inline(always)]
    unsafe fn tile<S: Simd, V: Vector<S>, const TILE: usize>(
        &self,
        simd: S,
        first: usize,
    ) -> usize {
        let &Gradients { ref z, norm, activation, through, .. } = self.layer;
        let (channels, zero) = (z.shape.channels, V::splat(simd, 0.0));
        let pixels = if TILE == 2 { 2.min(z.shape.width - first) } else { TILE };
        for (vector, c) in vectors(channels, V::LEN).enumerate() {
            Prefetch::once();
            let (at, sums) = (first * channels + c, self.sums.plus(vector * V::LEN));
            let (mut x, mut z) = ([zero; TILE], self.z.plus(at));
            let [scale, shift, mean] = unsafe { get_each::<S, V, 3>(simd, norm, c) };
            with_constant!(ACTIVATION = activation, {
                unrolled!(P in 0..8, {
                    if P < TILE && P < pixels {
                        let value: V = unsafe { z.get(simd, 0) };
                        x[P % TILE] = activate(simd, ACTIVATION, value.mul_add(scale, shift));
                        z.advance();
                    }
                });
            });
            let (mut dx, mut sums) = unsafe { self.products(simd, [first, c], x, sums) };

            if let Some(mut addend) = self.addend.map(|addend| addend.plus(at)) {
                unrolled!(P in 0..8, {
                    if P < TILE && P < pixels {
                        dx[P % TILE] = dx[P % TILE] + unsafe { addend.get(simd, 0) };
                        addend.advance();
                    }
                });
            }
            let (mut z, mut g) = (self.z.plus(at), self.g.plus(at));
            // Summed pixel by pixel, so that the width of a tile changes no result.
            let mut totals: [V; 2] = unsafe { [sums.get(simd, 0), sums.skip(1).get(simd, 0)] };
            with_constant!(THROUGH = through, {
                unrolled!(P in 0..8, {
                    if P < TILE && P < pixels {
                        let value: V = unsafe { z.get(simd, 0) };
                        let result = dx[P % TILE] * slope(simd, THROUGH, value.mul_add(scale, shift));
                        unsafe { g.put(result, 0) };
                        totals = [totals[0] + result, result.mul_add(value - mean, totals[1])];
                        z.advance();
                        g.advance();
                    }
                });
            });
            for total in totals {
                unsafe { sums.put(total, 0) };
                sums.advance();
            }
        }
        TILE
    }

    /// Adds to the taps' `sums`. Returns the gradient of `x`, and the cursor after those sums.
    #[inline(always)]
    unsafe fn products<'a, S: Simd, V: Vector<S>, const TILE: usize>(
        &self,
        simd: S,
        [first, c]: [usize; 2],
        x: [V; TILE],
        mut sums: Cursor<'a>,
    ) -> ([V; TILE], Cursor<'a>) {
        let (shape, zero, pad) = (self.layer.dy.shape, V::splat(simd, 0.0), SIZE / 2);
        // The gradient's columns: how far back from the tile's own they begin, how many there are,
        // and the last that lies under a pixel that is sure to be in the map.
        let (lead, last) = (pad / STRIDE, if TILE == 2 { 0 } else { (TILE - 1) / STRIDE });
        let reach = lead + (TILE - 1 + pad) / STRIDE + 1;
        let start = (first / STRIDE).wrapping_sub(lead);
        let corner = start.wrapping_mul(shape.channels).wrapping_add(c);
        let (mut dx, mut weights) =
            ([zero; TILE], Cursor::new(self.layer.weights, shape.channels).plus(c));
        for line in &self.lines {
            let Some(line) = line else {
                (weights, sums) = (weights.skip(SIZE), sums.skip(SIZE));
                continue;
            };
            let (mut taps, mut dw, mut old) = ([zero; SIZE], [zero; SIZE], sums);
            for (tap, dw) in taps.iter_mut().zip(&mut dw) {
                (*tap, *dw) = unsafe { (weights.get(simd, 0), old.get(simd, 0)) };
                weights.advance();
                old.advance();
            }
            let mut at = Cursor::new(line, shape.channels).plus(corner);
            unrolled!(STEP in 0..19, {
                let sure = STEP.wrapping_sub(lead) <= last;
                if STEP < reach && (sure || start.wrapping_add(STEP) < shape.width) {
                    let value: V = unsafe { at.get(simd, 0) };
                    for (p, (dx, x)) in dx.iter_mut().zip(x).enumerate() {
                        let across = (p + pad + lead * STRIDE).wrapping_sub(STEP * STRIDE);
                        if across < SIZE {
                            *dx = value.mul_add(taps[across], *dx);
                            dw[across] = value.mul_add(x, dw[across]);
                        }
                    }
                }
                at.advance();
            });
            for dw in dw {
                unsafe { sums.put(dw, 0) };
                sums.advance();
            }
        }
        (dx, sums)
    }
}
