//! Vectors of 16, 8 or 4 floats, on the best instructions that this CPU has.

use fearless_simd::Level;
pub use fearless_simd::prelude::*;

use crate::kernels::graph::Activation;

pub trait Vector<S: Simd>: SimdFloat<S, Element = f32> {}
impl<S: Simd, V: SimdFloat<S, Element = f32>> Vector<S> for V {}

pub fn name() -> String {
    format!("{:?}", Level::new()).split('(').next().unwrap_or_default().to_uppercase()
}

/// The floats in one register.
#[inline(always)]
pub fn register<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// Calls `kernel::<S, V>(simd, arguments…)` with the widest `V` that divides `channels`.
macro_rules! widest {
    ($channels:expr, $kernel:ident($($argument:expr),*)) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), simd => match $channels % 16 {
            0 => $kernel::<_, fearless_simd::f32x16<_>>(simd, $($argument),*),
            8 => $kernel::<_, fearless_simd::f32x8<_>>(simd, $($argument),*),
            _ => $kernel::<_, fearless_simd::f32x4<_>>(simd, $($argument),*),
        })
    };
}

/// Calls `kernel::<S, V>(simd, first channel, arguments…)` for strips that cover `channels`, each
/// as wide as it can be.
macro_rules! strips {
    ($channels:expr, $kernel:ident($($argument:expr),*)) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), simd => {
            let channels: usize = $channels;
            for strip in 0..channels / 16 {
                $kernel::<_, fearless_simd::f32x16<_>>(simd, 16 * strip, $($argument),*);
            }
            if channels % 16 >= 8 {
                $kernel::<_, fearless_simd::f32x8<_>>(simd, channels / 16 * 16, $($argument),*);
            }
            if channels % 8 >= 4 {
                $kernel::<_, fearless_simd::f32x4<_>>(simd, channels / 8 * 8, $($argument),*);
            }
        })
    };
}

/// Runs `body` with `name` a constant equal to `activation`, so that no loop in it branches on it.
macro_rules! with_constant {
    ($name:ident = $activation:expr, $body:block) => {
        with_constant!($name, $activation, $body, Identity Relu HardSwish HardSigmoid)
    };
    ($name:ident, $activation:expr, $body:block, $($kind:ident)*) => {
        match $activation {
            $(Activation::$kind => {
                const $name: Activation = Activation::$kind;
                $body
            })*
        }
    };
}

/// Repeats `body` with `name` a constant. The compiler would leave a loop with a long body rolled,
/// and then keep the sums that it indexes in memory.
macro_rules! unrolled {
    ($name:ident in 0..4, $body:block) => {
        unrolled!($name, $body, 0 1 2 3)
    };
    ($name:ident in 0..19, $body:block) => {
        unrolled!($name, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18)
    };
    ($name:ident, $body:block, $($value:literal)*) => {
        $({
            const $name: usize = $value;
            $body
        })*
    };
}

pub(super) use {strips, unrolled, widest, with_constant};

#[inline(always)]
pub fn get<S: Simd, V: Vector<S>>(simd: S, values: &[f32], at: usize) -> V {
    V::from_slice(simd, &values[at..at + V::LEN])
}

/// # Safety
/// `at + V::LEN` is at most `values.len()`.
#[inline(always)]
pub unsafe fn get_unchecked<S: Simd, V: Vector<S>>(simd: S, values: &[f32], at: usize) -> V {
    V::from_slice(simd, unsafe { values.get_unchecked(at..at + V::LEN) })
}

#[inline(always)]
pub fn put<S: Simd, V: Vector<S>>(vector: V, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + V::LEN]);
}

/// # Safety
/// `at + V::LEN` is at most `values.len()`.
#[inline(always)]
pub unsafe fn put_unchecked<S: Simd, V: Vector<S>>(vector: V, values: &mut [f32], at: usize) {
    vector.store_slice(unsafe { values.get_unchecked_mut(at..at + V::LEN) });
}

#[inline(always)]
pub fn add_to<S: Simd, V: Vector<S>>(simd: S, vector: V, values: &mut [f32], at: usize) {
    put(vector + get::<S, V>(simd, values, at), values, at);
}

#[inline(always)]
pub fn activate<S: Simd, V: Vector<S>>(simd: S, activation: Activation, z: V) -> V {
    let (zero, one) = (V::splat(simd, 0.0), V::splat(simd, 1.0));
    let gate = z.mul_add(V::splat(simd, 1.0 / 6.0), V::splat(simd, 0.5)).max(zero).min(one);
    match activation {
        Activation::Identity => z,
        // Not max, which may swallow a NaN.
        Activation::Relu => z.simd_lt(zero).select(zero, z),
        Activation::HardSwish => z * gate,
        Activation::HardSigmoid => gate,
    }
}

#[inline(always)]
pub fn slope<S: Simd, V: Vector<S>>(simd: S, activation: Activation, z: V) -> V {
    let (zero, one, three) = (V::splat(simd, 0.0), V::splat(simd, 1.0), V::splat(simd, 3.0));
    let step = z.simd_gt(zero).select(one, zero);
    let middle = z.abs().simd_lt(three);
    match activation {
        Activation::Identity => one,
        Activation::Relu => step,
        Activation::HardSwish => {
            middle.select(z.mul_add(V::splat(simd, 1.0 / 3.0), V::splat(simd, 0.5)), step)
        }
        Activation::HardSigmoid => middle.select(V::splat(simd, 1.0 / 6.0), zero),
    }
}

/// The first channel of each vector in a row.
#[inline(always)]
pub fn lanes<S: Simd, V: Vector<S>>(channels: usize) -> impl Iterator<Item = usize> {
    (0..channels / V::LEN).map(|vector| vector * V::LEN)
}
