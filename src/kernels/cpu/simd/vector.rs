//! What the kernels ask of an instruction set and its vectors, and fearless_simd's answer.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{Select, SimdBase, SimdFloat, f32x4, f32x8, f32x16};

/// A proof that the CPU has an instruction set.
pub trait Simd: Copy {
    /// The floats in one register.
    const REGISTER: usize;
    type X4: Vector<Self>;
    type X8: Vector<Self>;
    type X16: Vector<Self>;
}

pub trait Vector<S>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LEN: usize;
    fn splat(simd: S, value: f32) -> Self;
    /// `values` has `LEN` floats, here and in `store`.
    fn load(simd: S, values: &[f32]) -> Self;
    fn store(self, values: &mut [f32]);
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// What becomes of a NaN depends on the CPU.
    fn clamp(self, low: Self, high: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn if_below(self, bound: Self, then: Self, otherwise: Self) -> Self;
}

impl<S: fearless_simd::Simd> Simd for S {
    const REGISTER: usize = S::f32s::LEN;
    type X4 = f32x4<S>;
    type X8 = f32x8<S>;
    type X16 = f32x16<S>;
}

/// An instruction set that includes fearless_simd's `S`.
pub trait Includes<S> {
    fn included(self) -> S;
}

impl<S: fearless_simd::Simd> Includes<S> for S {
    #[inline(always)]
    fn included(self) -> S {
        self
    }
}

macro_rules! vectors {
    ($($name:ident: $len:literal),*) => {$(
        impl<S: fearless_simd::Simd, T: Includes<S>> Vector<T> for $name<S> {
            const LEN: usize = $len;

            #[inline(always)]
            fn splat(simd: T, value: f32) -> Self {
                SimdBase::splat(simd.included(), value)
            }

            #[inline(always)]
            fn load(simd: T, values: &[f32]) -> Self {
                Self::from_slice(simd.included(), values)
            }

            #[inline(always)]
            fn store(self, values: &mut [f32]) {
                self.store_slice(values);
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                SimdFloat::mul_add(self, factor, addend)
            }

            #[inline(always)]
            fn clamp(self, low: Self, high: Self) -> Self {
                self.max(low).min(high)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                SimdBase::abs(self)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                SimdFloat::sqrt(self)
            }

            #[inline(always)]
            fn if_below(self, bound: Self, then: Self, otherwise: Self) -> Self {
                self.simd_lt(bound).select(then, otherwise)
            }
        }
    )*};
}

vectors!(f32x4: 4, f32x8: 8, f32x16: 16);
