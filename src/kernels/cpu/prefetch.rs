//! Fetches a thread's next block from memory while it works on the current one.
//!
//! The processor fetches ahead only while a loop reads, so loads and products would take turns.

use std::cell::Cell;

/// A tensor of fewer floats is mostly still in a near cache.
pub const LARGE_TENSOR: usize = 1 << 18;
/// The most ranges that wait. A further one replaces the oldest.
const RANGES: usize = 8;
const LINE: usize = 64;
/// The lines that a short kernel fetches.
const BURST: usize = 8;

struct Queue {
    /// The addresses of each one's next byte and end.
    ranges: [Cell<[usize; 2]>; RANGES],
    /// How many ranges have left, and have come.
    counts: Cell<[usize; 2]>,
}

thread_local! {
    static QUEUE: Queue = const {
        Queue { ranges: [const { Cell::new([0; 2]) }; RANGES], counts: Cell::new([0; 2]) }
    };
}

/// Queues the memory of the block that comes so many `blocks` after this one. It need not exist.
pub fn queue(block: &[f32], blocks: usize) {
    if block.is_empty() {
        return;
    }
    let start = block.as_ptr().addr() + blocks * size_of_val(block);
    QUEUE.with(|Queue { ranges, counts }| {
        let [first, end] = counts.get();
        ranges[end % RANGES].set([start, start + size_of_val(block)]);
        counts.set([first.max((end + 1).saturating_sub(RANGES)), end + 1]);
    });
}

/// Some of the queue, a line for each turn of a loop. A burst would stall the loop's own loads.
pub struct Prefetch {
    address: usize,
    step: usize,
}

impl Prefetch {
    #[inline(always)]
    pub fn over(turns: usize) -> Self {
        QUEUE.with(|queue @ Queue { ranges, counts }| {
            let [first, end] = counts.get();
            if first == end {
                // Asking for a line that is in the cache costs less than a branch in the loop.
                return Self { address: std::ptr::from_ref(queue).addr(), step: 0 };
            }
            let [address, last] = ranges[first % RANGES].get();
            let next = last.min(address + LINE * turns);
            ranges[first % RANGES].set([next, last]);
            counts.set([first + usize::from(next == last), end]);
            Self { address, step: LINE }
        })
    }

    #[inline(always)]
    pub fn turn(&mut self) {
        // SAFETY: a prefetch changes nothing and never faults, whatever the address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(self.address));
        }
        self.address += self.step;
    }

    /// For a kernel that is too short to spread anything over.
    #[inline(always)]
    pub fn once() {
        let mut prefetch = Self::over(BURST);
        if prefetch.step > 0 {
            for _ in 0..BURST {
                prefetch.turn();
            }
        }
    }
}
