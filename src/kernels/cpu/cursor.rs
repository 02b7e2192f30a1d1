//! Walks through a slice in equal steps, with one register.
//!
//! Given indices, the compiler works out every address of an unrolled tile before the loop around
//! it, and keeps them on the stack. That can cost more than the tile's arithmetic.

use std::marker::PhantomData;

use super::simd::*;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// May be outside the slice, as long as nothing is read or written there.
    at: *mut f32,
    /// In bytes, so that a step is one addition.
    step: usize,
    slice: PhantomData<&'a [f32]>,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(values: &'a [f32], step: usize) -> Self {
        Self { at: values.as_ptr().cast_mut(), step: size_of::<f32>() * step, slice: PhantomData }
    }

    /// Only such a cursor may [`put`](Self::put).
    #[inline(always)]
    pub fn writing(values: &'a mut [f32], step: usize) -> Self {
        Self { at: values.as_mut_ptr(), step: size_of::<f32>() * step, slice: PhantomData }
    }

    /// So many floats further, or back if the number has wrapped.
    #[inline(always)]
    pub fn plus(self, floats: usize) -> Self {
        Self { at: opaque(self.at.wrapping_add(floats)), ..self }
    }

    #[inline(always)]
    pub fn skip(self, steps: usize) -> Self {
        Self { at: opaque(self.at.wrapping_byte_add(steps * self.step)), ..self }
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        *self = self.skip(1);
    }

    /// # Safety
    /// The slice has a float at this `offset` from the cursor.
    #[inline(always)]
    pub unsafe fn float(self, offset: usize) -> f32 {
        unsafe { *self.at.wrapping_add(offset) }
    }

    /// # Safety
    /// The slice has a vector at this `offset` from the cursor.
    #[inline(always)]
    pub unsafe fn get<S: Simd, V: Vector<S>>(self, simd: S, offset: usize) -> V {
        V::load(simd, unsafe { std::slice::from_raw_parts(self.at.wrapping_add(offset), V::LEN) })
    }

    /// # Safety
    /// The cursor is a [writing](Self::writing) one, and the slice has a vector at this `offset`.
    #[inline(always)]
    pub unsafe fn put<S: Simd, V: Vector<S>>(self, vector: V, offset: usize) {
        vector
            .store(unsafe { std::slice::from_raw_parts_mut(self.at.wrapping_add(offset), V::LEN) });
    }
}

/// As `black_box`, but the value stays in its register. Other processors have registers enough.
#[inline(always)]
#[allow(unused_mut, clippy::pointers_in_nomem_asm_block)]
fn opaque(mut pointer: *mut f32) -> *mut f32 {
    // SAFETY: there is no instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}
