//! The load options.

use super::step::Step;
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
        widest!(self.channels, fill(self, first, output));
    }
}

#[inline(always)]
fn fill<S: Simd, V: Vector<S>>(simd: S, load: &Load, first: usize, output: &mut [f32]) {
    let channels = load.channels;
    if let (Some(z), Some(norm)) = (load.z, load.norm) {
        let [scale, mean, tilt, offset] =
            [&norm.scale, &norm.mean, &norm.tilt, &norm.offset].map(|v| &v[..channels]);
        for (row, output) in (first..).zip(output.chunks_exact_mut(channels)) {
            let (g, z) =
                (&load.values[row * channels..][..channels], &z[row * channels..][..channels]);
            if load.frozen {
                for c in lanes::<S, V>(channels) {
                    put(get::<S, V>(simd, g, c) * get::<S, V>(simd, scale, c), output, c);
                }
                continue;
            }
            for c in lanes::<S, V>(channels) {
                let centred = get::<S, V>(simd, z, c) - get::<S, V>(simd, mean, c);
                let rest =
                    centred.mul_add(get::<S, V>(simd, tilt, c), get::<S, V>(simd, offset, c));
                put(get::<S, V>(simd, g, c).mul_add(get::<S, V>(simd, scale, c), rest), output, c);
            }
        }
        return;
    }
    let affine = load.norm.map(|norm| (&norm.scale[..channels], &norm.shift[..channels]));
    let rows = load.values[first * channels..]
        .chunks_exact(channels)
        .zip(output.chunks_exact_mut(channels));
    with_constant!(ACTIVATION = load.activation, {
        for (row, (x, output)) in (first..).zip(rows) {
            let gate = load.gate.map(|gate| &gate[row / load.pixels * channels..][..channels]);
            for c in lanes::<S, V>(channels) {
                let mut value: V = get(simd, x, c);
                if let Some((scale, shift)) = affine {
                    value = value.mul_add(get::<S, V>(simd, scale, c), get::<S, V>(simd, shift, c));
                }
                value = activate(simd, ACTIVATION, value);
                if let Some(gate) = gate {
                    value *= activate(simd, Activation::HardSigmoid, get::<S, V>(simd, gate, c));
                }
                put(value, output, c);
            }
        }
    });
}
