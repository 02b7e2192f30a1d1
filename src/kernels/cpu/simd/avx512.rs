//! AVX-512 as Skylake has it. fearless_simd asks for Ice Lake's extensions too, which no kernel
//! needs, and would leave Skylake and Cascade Lake servers with AVX2.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{Avx2, Level, f32x4, f32x8};

use super::vector::{Includes, Simd, Vector};

#[derive(Clone, Copy)]
pub struct Avx512(Avx2);

impl Avx512 {
    #[inline]
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        Level::new().as_avx2().filter(|_| found).map(Self)
    }

    #[inline(always)]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        // The second list is `Avx2`'s. Without any of it, its operations would not be inlined.
        #[inline]
        #[target_feature(enable = "avx512f,avx512dq,avx512vl")]
        #[target_feature(
            enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave"
        )]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `detect` has found them all.
        unsafe { enabled(work) }
    }
}

impl Includes<Avx2> for Avx512 {
    #[inline(always)]
    fn included(self) -> Avx2 {
        self.0
    }
}

impl Simd for Avx512 {
    const REGISTER: usize = 16;
    type X4 = f32x4<Avx2>;
    type X8 = f32x8<Avx2>;
    type X16 = X16;
}

/// Only an [`Avx512`] can make one, which is why all its operations are safe.
#[derive(Clone, Copy)]
pub struct X16(__m512);

macro_rules! operators {
    ($($name:ident $method:ident $intrinsic:ident),*) => {$(
        impl $name for X16 {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}

operators!(Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Vector<Avx512> for X16 {
    const LEN: usize = 16;

    #[inline(always)]
    fn splat(_: Avx512, value: f32) -> Self {
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn load(_: Avx512, values: &[f32]) -> Self {
        Self(unsafe { _mm512_loadu_ps(values[..Self::LEN].as_ptr()) })
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        unsafe { _mm512_storeu_ps(values[..Self::LEN].as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(unsafe { _mm512_fmadd_ps(self.0, factor.0, addend.0) })
    }

    #[inline(always)]
    fn clamp(self, low: Self, high: Self) -> Self {
        Self(unsafe { _mm512_min_ps(_mm512_max_ps(self.0, low.0), high.0) })
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(unsafe { _mm512_abs_ps(self.0) })
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(unsafe { _mm512_sqrt_ps(self.0) })
    }

    #[inline(always)]
    fn if_below(self, bound: Self, then: Self, otherwise: Self) -> Self {
        let below = unsafe { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, bound.0) };
        Self(unsafe { _mm512_mask_blend_ps(below, otherwise.0, then.0) })
    }
}
