//! Depthwise convolutions and the stem. A block is a band of one sample's rows, loaded with zeros
//! to its left and right.

use std::ops::Range;

use super::load::Load;
use super::store::{Finish, Tally, sum_in_order};
use super::{BLOCK_FLOATS, Step, Written};
use crate::cpu::floats::with_scratch;
use crate::cpu::simd::*;
use crate::graph::{Gradient, Param, Shape, Store, View, Window};

/// Some rows of one sample.
struct Band<'a> {
    values: &'a [f32],
    rows: Range<usize>,
    /// Floats in a padded row, and in a pixel.
    pitch: usize,
    channels: usize,
}

impl<'a> Band<'a> {
    fn len(shape: Shape, rows: &Range<usize>, pad: usize) -> usize {
        rows.len() * (shape.width + 2 * pad) * shape.channels
    }

    fn load(
        load: Load,
        shape: Shape,
        sample: usize,
        rows: Range<usize>,
        pad: usize,
        values: &'a mut [f32],
    ) -> Self {
        let (channels, margin) = (shape.channels, pad * shape.channels);
        let pitch = shape.width * channels + 2 * margin;
        for (row, line) in rows.clone().zip(values.chunks_mut(pitch)) {
            line[..margin].fill(0.0);
            line[pitch - margin..].fill(0.0);
            load.fill(
                (sample * shape.height + row) * shape.width,
                &mut line[margin..pitch - margin],
            );
        }
        Self { values, rows, pitch, channels }
    }

    /// `column` counts from the start of the padding.
    fn index(&self, row: usize, column: usize) -> usize {
        (row - self.rows.start) * self.pitch + column * self.channels
    }
}

/// A line of outputs: `output[p * output_step + c]` is the sum over the taps (from, weight) of
/// `band[from + p * band_step + c] * weights[weight + c]`.
struct Line<'a> {
    band: &'a Band<'a>,
    weights: &'a [f32],
    taps: &'a [(usize, usize)],
    pixels: usize,
    band_step: usize,
    output_step: usize,
}

impl Line<'_> {
    fn convolve(&self, channels: usize, output: &mut [f32]) {
        let reach =
            self.taps.iter().fold((0, 0), |(a, b), &(from, weight)| (from.max(a), weight.max(b)));
        assert!(
            reach.0 + (self.pixels - 1) * self.band_step + self.band.channels
                <= self.band.values.len()
        );
        assert!(
            reach.1 + channels <= self.weights.len() && [1, channels].contains(&self.band.channels)
        );
        strips!(channels, convolve(self, output));
    }
}

#[inline(always)]
fn convolve<S: Simd, V: Vector<S>>(simd: S, c: usize, line: &Line, output: &mut [f32]) {
    let mut pixel = 0;
    while pixel < line.pixels {
        pixel += match (line.pixels - pixel, line.band.channels) {
            (4.., 1) => tile::<S, V, 4, true>(simd, c, line, pixel, output),
            (_, 1) => tile::<S, V, 1, true>(simd, c, line, pixel, output),
            (4.., _) => tile::<S, V, 4, false>(simd, c, line, pixel, output),
            (2.., _) => tile::<S, V, 2, false>(simd, c, line, pixel, output),
            _ => tile::<S, V, 1, false>(simd, c, line, pixel, output),
        };
    }
}

/// # Safety
/// The pixel at `at` lies within `values`, and has one channel if `STEM`, else those from `c` on.
#[inline(always)]
unsafe fn pixel<S: Simd, V: Vector<S>, const STEM: bool>(
    simd: S,
    values: &[f32],
    at: usize,
    c: usize,
) -> V {
    unsafe {
        if STEM {
            V::splat(simd, *values.get_unchecked(at))
        } else {
            get_unchecked(simd, values, at + c)
        }
    }
}

/// Returns the pixels done.
#[inline(always)]
fn tile<S: Simd, V: Vector<S>, const PIXELS: usize, const STEM: bool>(
    simd: S,
    c: usize,
    line: &Line,
    first: usize,
    output: &mut [f32],
) -> usize {
    let mut sums = [V::splat(simd, 0.0); PIXELS];
    for &(from, weight) in line.taps {
        // SAFETY: `Line::convolve` checked the farthest tap of the last pixel.
        let weight: V = unsafe { get_unchecked(simd, line.weights, weight + c) };
        for (p, sum) in sums.iter_mut().enumerate() {
            let value = unsafe {
                pixel::<S, V, STEM>(simd, line.band.values, from + (first + p) * line.band_step, c)
            };
            *sum = value.mul_add(weight, *sum);
        }
    }
    for (p, sum) in sums.into_iter().enumerate() {
        put(sum, output, (first + p) * line.output_step + c);
    }
    PIXELS
}

/// Adds what the input rows in `x` give to the weights' gradient.
#[inline(always)]
fn correlate<S: Simd, V: Vector<S>>(
    simd: S,
    c: usize,
    x: &Band,
    dy: &Band,
    window: Window,
    sums: &mut [f32],
) {
    match (window.size, x.channels) {
        (3, 1) => correlate_rows::<S, V, 3, true>(simd, c, x, dy, window.stride, sums),
        (3, _) => correlate_rows::<S, V, 3, false>(simd, c, x, dy, window.stride, sums),
        (5, 2..) => correlate_rows::<S, V, 5, false>(simd, c, x, dy, window.stride, sums),
        _ => unreachable!("windows are 3 or 5 wide, and the stem's is 3"),
    }
}

#[inline(always)]
fn correlate_rows<S: Simd, V: Vector<S>, const SIZE: usize, const STEM: bool>(
    simd: S,
    c: usize,
    x: &Band,
    dy: &Band,
    stride: usize,
    sums: &mut [f32],
) {
    let (pad, channels) = (SIZE / 2, dy.channels);
    let width = dy.pitch / channels - 2 * pad;
    assert!(
        ((width - 1) * stride + SIZE) * x.channels <= x.pitch && (STEM || x.channels == channels)
    );
    for down in 0..SIZE {
        let mut taps = [V::splat(simd, 0.0); SIZE];
        for out_row in dy.rows.clone() {
            let row = (out_row * stride + down).wrapping_sub(pad);
            if !x.rows.contains(&row) {
                continue;
            }
            let inputs = &x.values[x.index(row, 0)..][..x.pitch];
            let gradients = &dy.values[dy.index(out_row, pad)..][..width * channels];
            for column in 0..width {
                // SAFETY: `c` is a strip of the channels, and the assertion covers the last window.
                let gradient: V = unsafe { get_unchecked(simd, gradients, column * channels + c) };
                for (across, tap) in taps.iter_mut().enumerate() {
                    let value = unsafe {
                        pixel::<S, V, STEM>(
                            simd,
                            inputs,
                            (column * stride + across) * x.channels,
                            c,
                        )
                    };
                    *tap = value.mul_add(gradient, *tap);
                }
            }
        }
        for (across, tap) in taps.into_iter().enumerate() {
            put(tap, sums, (down * SIZE + across) * channels + c);
        }
    }
}

/// The (sample, rows) of each band of a tensor. `line` is the floats that one row involves.
fn bands(samples: usize, height: usize, line: usize) -> Vec<(usize, Range<usize>)> {
    let rows = height.div_ceil(height.div_ceil((BLOCK_FLOATS / line).max(8)));
    let of_sample = move |sample| {
        (0..height).step_by(rows).map(move |top| (sample, top..height.min(top + rows)))
    };
    (0..samples).flat_map(of_sample).collect()
}

/// Pairs each band with its part of `output`, rows of `line` floats.
fn cut(
    bands: Vec<(usize, Range<usize>)>,
    mut output: &mut [f32],
    line: usize,
) -> Vec<(usize, Range<usize>, &mut [f32])> {
    let part = |(sample, rows): (usize, Range<usize>)| {
        let part = output.split_off_mut(..rows.len() * line).expect("the bands fit");
        (sample, rows, part)
    };
    bands.into_iter().map(part).collect()
}

impl Step<'_> {
    pub(super) fn depthwise(
        &mut self,
        input: View,
        weights: Param,
        window: Window,
        store: Store,
    ) -> Written {
        let (from, to) = (self.shape(input.tensor), self.shape(store.output));
        let (Window { size, stride }, pad, channels) = (window, window.size / 2, to.channels);
        let line = to.width * channels;
        self.storing(store, |step, finish, output| {
            let (load, weights) = (step.load(input), step.weights(weights, size * size * channels));
            let bands = bands(step.samples, to.height, line + stride * from.width * from.channels);
            step.each(cut(bands, output, line), |(sample, rows, output)| {
                let reached = (rows.start * stride).saturating_sub(pad)
                    ..from.height.min((rows.end - 1) * stride + pad + 1);
                with_scratch([Band::len(from, &reached, pad)], |[padded]| {
                    let band = &Band::load(load, from, sample, reached, pad, padded);
                    let mut taps = Vec::with_capacity(size * size);
                    for (out_row, results) in rows.clone().zip(output.chunks_mut(line)) {
                        taps.clear();
                        for down in 0..size {
                            let row = (out_row * stride + down).wrapping_sub(pad);
                            if band.rows.contains(&row) {
                                taps.extend((0..size).map(|across| {
                                    (band.index(row, across), (down * size + across) * channels)
                                }));
                            }
                        }
                        let (pixels, band_step) = (to.width, stride * from.channels);
                        Line {
                            band,
                            weights,
                            taps: &taps,
                            pixels,
                            band_step,
                            output_step: channels,
                        }
                        .convolve(channels, results);
                    }
                    finish.block((sample * to.height + rows.start) * to.width, output)
                })
            })
        })
    }

    pub(super) fn depthwise_gradients(
        &mut self,
        input: View,
        gradient: Gradient,
        weights: Param,
        window: Window,
        output: Param,
        store: Option<Store>,
    ) -> Written {
        let mut dw = Vec::new();
        let mut both = |step: &Self, finish: Option<&Finish>, dx: &mut [f32]| {
            let (from, to) = (step.shape(input.tensor), step.shape(gradient.tensor));
            let line = from.width * from.channels;
            let bands =
                bands(step.samples, from.height, 2 * line + to.width * to.channels / window.stride);
            let weights = step.weights(weights, window.size.pow(2) * to.channels);
            let (x, dy) = (step.load(input), step.load_gradient(gradient));
            let backward = Backward { x, dy, from, to, window, weights, finish };
            let bands = cut(bands, dx, if finish.is_some() { line } else { 0 });
            let (parts, tallies): (Vec<_>, _) = step
                .each(bands, |(sample, rows, dx)| backward.band(sample, rows, dx))
                .into_iter()
                .unzip();
            dw = sum_in_order(parts.iter().map(Vec::as_slice), weights.len());
            tallies
        };
        let mut written = Written::new();
        match store {
            Some(store) => {
                written = self.storing(store, |step, finish, dx| both(step, Some(finish), dx))
            }
            None => drop(both(self, None, &mut [])),
        }
        written.push((output, dw));
        written
    }
}

struct Backward<'a> {
    x: Load<'a>,
    dy: Load<'a>,
    from: Shape,
    to: Shape,
    window: Window,
    weights: &'a [f32],
    /// Absent if the input needs no gradient.
    finish: Option<&'a Finish<'a>>,
}

impl Backward<'_> {
    /// Writes `dx` for a band of input rows, and returns their part of the weights' gradient.
    fn band(&self, sample: usize, rows: Range<usize>, dx: &mut [f32]) -> (Vec<f32>, Tally) {
        let (&Self { from, to, window, .. }, pad) = (self, self.window.size / 2);
        let stride = window.stride;
        let touching = rows.start.saturating_sub(pad).div_ceil(stride)
            ..to.height.min((rows.end - 1 + pad) / stride + 1);
        with_scratch([Band::len(from, &rows, pad), Band::len(to, &touching, pad)], |[x, dy]| {
            let x = Band::load(self.x, from, sample, rows.clone(), pad, x);
            let dy = Band::load(self.dy, to, sample, touching, pad, dy);
            let mut dw = vec![0.0; self.weights.len()];
            strips!(to.channels, correlate(&x, &dy, window, &mut dw));
            let Some(finish) = self.finish else { return (dw, Tally::default()) };
            let mut taps = Vec::with_capacity(window.size.pow(2));
            for (row, results) in rows.clone().zip(dx.chunks_mut(from.width * from.channels)) {
                (0..stride.min(from.width))
                    .for_each(|column| self.input_line(&dy, row, column, &mut taps, results));
            }
            (dw, finish.block((sample * from.height + rows.start) * from.width, dx))
        })
    }

    /// Every stride-th input of a row from `column` on is reached by the same taps.
    fn input_line(
        &self,
        dy: &Band,
        row: usize,
        column: usize,
        taps: &mut Vec<(usize, usize)>,
        results: &mut [f32],
    ) {
        let (Window { size, stride }, pad, channels) =
            (self.window, self.window.size / 2, self.to.channels);
        // Pairs of a tap and the output, counted from the start of the padding, that it reaches.
        let reaching = |at: usize| {
            ((at + pad) % stride..size)
                .step_by(stride)
                .map(move |tap| (tap, (at + pad + stride * pad - tap) / stride))
        };
        taps.clear();
        for (down, out_row) in
            reaching(row).filter(|(_, padded)| dy.rows.contains(&padded.wrapping_sub(pad)))
        {
            taps.extend(reaching(column).map(|(across, out)| {
                (dy.index(out_row - pad, out), (down * size + across) * channels)
            }));
        }
        let pixels = (self.from.width - column).div_ceil(stride);
        let line = Line {
            band: dy,
            weights: self.weights,
            taps,
            pixels,
            band_step: channels,
            output_step: stride * channels,
        };
        line.convolve(channels, &mut results[column * channels..]);
    }
}
