//! The scale, shift and activation that a kernel applies while its sums are still in registers.

use super::simd::*;
use crate::kernels::graph::Activation;

#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    /// The scale of each channel, then the shift.
    pub affine: &'a [f32],
    pub activation: Activation,
}

/// Gives `store` each of `sums`, which are of the channels from `c` on, after the epilogue if any.
#[inline(always)]
pub fn finish_each<S: Simd, V: Vector<S>, const N: usize>(
    simd: S,
    epilogue: Option<Epilogue>,
    c: usize,
    sums: [V; N],
    mut store: impl FnMut(usize, V),
) {
    let Some(Epilogue { affine, activation }) = epilogue else {
        for (at, sum) in sums.into_iter().enumerate() {
            store(at, sum);
        }
        return;
    };
    let (scale, shift): (V, V) = (get(simd, affine, c), get(simd, affine, affine.len() / 2 + c));
    with_constant!(ACTIVATION = activation, {
        for (at, sum) in sums.into_iter().enumerate() {
            store(at, activate(simd, ACTIVATION, sum.mul_add(scale, shift)));
        }
    });
}
