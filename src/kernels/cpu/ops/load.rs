//! The load options.

use super::step::Step;
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::cpu::prefetch::{self, LARGE_TENSOR};
use crate::kernels::cpu::rows::{map_rows, period};
use crate::kernels::cpu::simd::*;
use crate::kernels::cpu::workspace::Normalised;
use crate::kernels::graph::{Activation, Gradient, View};

/// A view or a gradient, by rows of `channels`. A row is a pixel.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    values: &'a [f32],
    pub channels: usize,
    pixels: usize,
    norm: Option<&'a Normalised>,
    activation: Activation,
    gate: Option<&'a [f32]>,
    /// The norm's input, if this is a gradient to take back through it.
    z: Option<&'a [f32]>,
    /// That norm is frozen, and only scales the gradient.
    frozen: bool,
}

impl Step<'_> {
    pub(super) fn load(&self, view: View) -> Load<'_> {
        let shape = self.shape(view.tensor);
        Load {
            values: self.values(view.tensor),
            channels: shape.channels,
            pixels: shape.pixels(),
            norm: view.norm.map(|_| &self.workspace.norms[&view.tensor]),
            activation: view.activation,
            gate: view.gate.map(|gate| self.values(gate)),
            z: None,
            frozen: self.graph.frozen_norms,
        }
    }

    pub(super) fn load_gradient(&self, gradient: Gradient) -> Load<'_> {
        let norm = gradient.normed.map(|z| &self.workspace.norms[&z]);
        Load {
            norm,
            z: gradient.normed.map(|z| self.values(z)),
            ..self.load(gradient.tensor.into())
        }
    }
}

impl<'a> Load<'a> {
    pub fn rows(&self) -> usize {
        self.values.len() / self.channels
    }

    /// As many rows from `first` on as `scratch` holds, which is used only if they need work.
    pub fn block(&self, first: usize, scratch: &'a mut [f32]) -> &'a [f32] {
        let read = [Some(self.values), self.z.filter(|_| !self.frozen)].into_iter().flatten();
        for values in read.filter(|values| values.len() >= LARGE_TENSOR) {
            prefetch::queue(&values[first * self.channels..][..scratch.len()], 1);
        }
        if self.is_plain() {
            return &self.values[first * self.channels..][..scratch.len()];
        }
        self.fill(first, scratch);
        scratch
    }

    fn is_plain(&self) -> bool {
        self.norm.is_none() && self.activation == Activation::Identity && self.gate.is_none()
    }

    pub fn fill(&self, first: usize, output: &mut [f32]) {
        if self.is_plain() {
            return output.copy_from_slice(&self.values[first * self.channels..][..output.len()]);
        }
        let Some(gate) = self.gate else { return self.transform(first, None, output) };
        // Each sample has a gate of its own.
        let (mut first, mut rest) = (first, output);
        with_scratch([period(self.channels)], |[factors]| {
            while !rest.is_empty() {
                let rows = (self.pixels - first % self.pixels).min(rest.len() / self.channels);
                let logits = &gate[first / self.pixels * self.channels..][..self.channels];
                widest!(self.channels, gate_factors(logits, factors));
                let output = rest.split_off_mut(..rows * self.channels).expect("the rows fit");
                self.transform(first, Some(factors), output);
                first += rows;
            }
        });
    }

    fn transform(&self, first: usize, gate: Option<&[f32]>, output: &mut [f32]) {
        dispatch!(simd: S => transform(simd, self, first * self.channels, gate, output));
    }
}

#[inline(always)]
fn gate_factors<S: Simd, V: Vector<S>>(simd: S, logits: &[f32], factors: &mut [f32]) {
    for row in factors.chunks_exact_mut(logits.len()) {
        for c in lanes::<S, V>(logits.len()) {
            put(activate(simd, Activation::HardSigmoid, get::<S, V>(simd, logits, c)), row, c);
        }
    }
}

#[inline(always)]
fn transform<S: Simd>(
    simd: S,
    load: &Load,
    start: usize,
    gate: Option<&[f32]>,
    output: &mut [f32],
) {
    let x = &load.values[start..];
    if let (Some(z), Some(Normalised { scale, mean, tilt, offset, .. })) = (load.z, load.norm) {
        if load.frozen {
            return map_rows!(simd, [x], [scale], output, x * scale);
        }
        let z = &z[start..];
        return map_rows!(
            simd,
            [x, z],
            [scale, mean, tilt, offset],
            output,
            x.mul_add(scale, (z - mean).mul_add(tilt, offset))
        );
    }
    with_constant!(ACTIVATION = load.activation, {
        macro_rules! activated {
            ($value:expr) => {
                activate(simd, ACTIVATION, $value)
            };
        }
        match (load.norm, gate) {
            (None, None) => map_rows!(simd, [x], [], output, activated!(x)),
            (None, Some(gate)) => map_rows!(simd, [x], [gate], output, activated!(x) * gate),
            (Some(Normalised { scale, shift, .. }), None) => {
                map_rows!(simd, [x], [scale, shift], output, activated!(x.mul_add(scale, shift)))
            }
            (Some(Normalised { scale, shift, .. }), Some(gate)) => map_rows!(
                simd,
                [x],
                [scale, shift, gate],
                output,
                activated!(x.mul_add(scale, shift)) * gate
            ),
        }
    });
}
