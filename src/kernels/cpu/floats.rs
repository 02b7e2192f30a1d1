//! Floats that start on a cache line, so that no vector load straddles two.

use crate::kernels::graph::Array;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

/// The floats in a cache line.
pub const LINE: usize = 16;

#[derive(Default)]
pub struct Floats {
    /// Zeroed by the allocator, so pages that are never used take no memory.
    store: Vec<f32>,
    len: usize,
    /// Rises whenever the values may change.
    pub version: u64,
}

impl Floats {
    pub fn zeros(len: usize) -> Self {
        Self { store: vec![0.0; len + LINE], len, version: 0 }
    }

    fn start(&self) -> usize {
        self.store.as_ptr().align_offset(4 * LINE).min(self.store.len())
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.store[self.start()..][..self.len]
    }
}

impl DerefMut for Floats {
    fn deref_mut(&mut self) -> &mut [f32] {
        let start = self.start();
        self.version += 1;
        &mut self.store[start..][..self.len]
    }
}

thread_local! {
    static SPARE: RefCell<Vec<Floats>> = const { RefCell::new(Vec::new()) };
}

/// Lends working space of these lengths, with old contents. A thread gets the same memory again
/// and again, so it stays in its cache.
pub fn with_scratch<const N: usize, T>(
    lens: [usize; N],
    work: impl FnOnce([&mut [f32]; N]) -> T,
) -> T {
    let padded = lens.map(|len| len.next_multiple_of(LINE));
    let total = padded.iter().sum();
    let spare = SPARE.with_borrow_mut(Vec::pop).filter(|spare| spare.len >= total);
    let mut floats = spare.unwrap_or_else(|| Floats::zeros(total));
    let mut rest = &mut floats[..];
    let result = work(std::array::from_fn(|part| {
        &mut rest.split_off_mut(..padded[part]).expect("the parts fit")[..lens[part]]
    }));
    SPARE.with_borrow_mut(|spare| spare.push(floats));
    result
}

/// The floats of one of this executor's arrays.
pub fn lock(array: &Array) -> MutexGuard<'_, Floats> {
    let floats: &Mutex<_> =
        array.storage.downcast_ref().expect("an array stays with the executor that made it");
    floats.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
