//! Vectors of 16, 8 or 4 floats, on the best instructions that this CPU has.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod vector;

#[cfg(target_arch = "x86_64")]
pub use avx512::Avx512;
use fearless_simd::Level;
pub use vector::{Simd, Vector};

use crate::kernels::graph::Activation;

cfg_select! {
    any(target_arch = "x86", target_arch = "x86_64") => {
        /// What every CPU of the target has.
        pub type Baseline = fearless_simd::Sse2;

        pub fn baseline() -> Baseline {
            Level::new().as_sse2().expect("the target has SSE2")
        }
    }
    target_arch = "aarch64" => {
        pub type Baseline = fearless_simd::Neon;

        pub fn baseline() -> Baseline {
            Level::new().as_neon().expect("the target has NEON")
        }
    }
    _ => {
        pub type Baseline = fearless_simd::Fallback;

        pub fn baseline() -> Baseline {
            Baseline::new()
        }
    }
}

/// Runs `body` on the best instruction set. In it `simd` is the proof, and `S` its type.
macro_rules! dispatch {
    ($simd:tt: $S:ident => $body:expr) => {
        'done: {
            use fearless_simd::Simd as _;
            #[cfg(target_arch = "x86_64")]
            if let Some(found) = Avx512::detect() {
                break 'done dispatch!(found as Avx512, $simd: $S => $body);
            } else if let Some(found) = fearless_simd::Level::new().as_avx2() {
                break 'done dispatch!(found as fearless_simd::Avx2, $simd: $S => $body);
            }
            let found = baseline();
            break 'done dispatch!(found as Baseline, $simd: $S => $body);
        }
    };
    ($found:ident as $set:ty, $simd:tt: $S:ident => $body:expr) => {
        $found.vectorize(
            #[inline(always)]
            || {
                #[allow(dead_code)]
                type $S = $set;
                let $simd = $found;
                $body
            },
        )
    };
}

pub fn name() -> String {
    let path = dispatch!(_: S => std::any::type_name::<S>());
    path.rsplit("::").next().unwrap_or(path).to_uppercase()
}

/// Calls `kernel::<S, V>(simd, arguments…)` with the widest `V` that divides `channels`.
macro_rules! widest {
    ($channels:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!(simd: S => match $channels % 16 {
            0 => $kernel::<_, <S as Simd>::X16>(simd, $($argument),*),
            8 => $kernel::<_, <S as Simd>::X8>(simd, $($argument),*),
            _ => $kernel::<_, <S as Simd>::X4>(simd, $($argument),*),
        })
    };
}

/// Calls `kernel::<S, V>(simd, first channel, arguments…)` for strips that cover `channels`, each
/// as wide as it can be.
macro_rules! strips {
    ($channels:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!(simd: S => {
            let channels: usize = $channels;
            for strip in 0..channels / 16 {
                $kernel::<_, <S as Simd>::X16>(simd, 16 * strip, $($argument),*);
            }
            if channels % 16 >= 8 {
                $kernel::<_, <S as Simd>::X8>(simd, channels / 16 * 16, $($argument),*);
            }
            if channels % 8 >= 4 {
                $kernel::<_, <S as Simd>::X4>(simd, channels / 8 * 8, $($argument),*);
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
    ($name:ident in 0..8, $body:block) => {
        unrolled!($name, $body, 0 1 2 3 4 5 6 7)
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

pub(super) use {dispatch, strips, unrolled, widest, with_constant};

#[inline(always)]
pub fn get<S: Simd, V: Vector<S>>(simd: S, values: &[f32], at: usize) -> V {
    V::load(simd, &values[at..at + V::LEN])
}

/// # Safety
/// `at + V::LEN` is at most `values.len()`.
#[inline(always)]
pub unsafe fn get_unchecked<S: Simd, V: Vector<S>>(simd: S, values: &[f32], at: usize) -> V {
    V::load(simd, unsafe { values.get_unchecked(at..at + V::LEN) })
}

/// # Safety
/// Each slice has a vector from `at` on.
#[inline(always)]
pub unsafe fn get_each<S: Simd, V: Vector<S>, const N: usize>(
    simd: S,
    slices: [&[f32]; N],
    at: usize,
) -> [V; N] {
    let mut vectors = [V::splat(simd, 0.0); N];
    for (vector, slice) in vectors.iter_mut().zip(slices) {
        *vector = unsafe { get_unchecked(simd, slice, at) };
    }
    vectors
}

#[inline(always)]
pub fn put<S: Simd, V: Vector<S>>(vector: V, values: &mut [f32], at: usize) {
    vector.store(&mut values[at..at + V::LEN]);
}

/// # Safety
/// `at + V::LEN` is at most `values.len()`.
#[inline(always)]
pub unsafe fn put_unchecked<S: Simd, V: Vector<S>>(vector: V, values: &mut [f32], at: usize) {
    vector.store(unsafe { values.get_unchecked_mut(at..at + V::LEN) });
}

#[inline(always)]
pub fn add_to<S: Simd, V: Vector<S>>(simd: S, vector: V, values: &mut [f32], at: usize) {
    put(vector + get::<S, V>(simd, values, at), values, at);
}

#[inline(always)]
pub fn activate<S: Simd, V: Vector<S>>(simd: S, activation: Activation, z: V) -> V {
    let (zero, one) = (V::splat(simd, 0.0), V::splat(simd, 1.0));
    let gate = z.mul_add(V::splat(simd, 1.0 / 6.0), V::splat(simd, 0.5)).clamp(zero, one);
    match activation {
        Activation::Identity => z,
        // Not max, which may swallow a NaN.
        Activation::Relu => z.if_below(zero, zero, z),
        Activation::HardSwish => z * gate,
        Activation::HardSigmoid => gate,
    }
}

#[inline(always)]
pub fn slope<S: Simd, V: Vector<S>>(simd: S, activation: Activation, z: V) -> V {
    let (zero, one, three) = (V::splat(simd, 0.0), V::splat(simd, 1.0), V::splat(simd, 3.0));
    let step = zero.if_below(z, one, zero);
    match activation {
        Activation::Identity => one,
        Activation::Relu => step,
        Activation::HardSwish => {
            z.abs().if_below(three, z.mul_add(V::splat(simd, 1.0 / 3.0), V::splat(simd, 0.5)), step)
        }
        Activation::HardSigmoid => z.abs().if_below(three, V::splat(simd, 1.0 / 6.0), zero),
    }
}

/// The first channel of each vector in a row.
#[inline(always)]
pub fn lanes<S: Simd, V: Vector<S>>(channels: usize) -> impl Iterator<Item = usize> {
    (0..channels / V::LEN).map(|vector| vector * V::LEN)
}
