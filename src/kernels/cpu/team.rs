//! Threads of rayon's pool that stay awake for a whole run of ops.
//!
//! An op of a small batch is shorter than the time in which rayon wakes a thread. And here each
//! thread gets the same part of every op, so it finds the last op's output in its own cache.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

/// A waiting thread spins so often before it lets other programs run.
const SPINS: usize = 256;

/// On cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

/// The blocks that a thread has yet to begin: the first in the low half, the end in the high half.
#[derive(Default)]
struct Share(AtomicU64);

impl Share {
    /// The owner takes the first block, and other threads the last.
    fn take(&self, own: bool) -> Option<usize> {
        let ends = |word: u64| (word as u32, (word >> 32) as u32);
        let shorter = |word| {
            (ends(word).0 < ends(word).1).then(|| if own { word + 1 } else { word - (1 << 32) })
        };
        let (first, end) = ends(self.0.fetch_update(Acquire, Relaxed, shorter).ok()?);
        Some(if own { first } else { end - 1 } as usize)
    }
}

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

pub struct Team {
    shares: Vec<Apart<Share>>,
    /// Null between jobs.
    job: Apart<AtomicPtr<Job<'static>>>,
    dismissed: AtomicBool,
}

impl Team {
    /// Runs `lead` with a team of `threads`, its own included. It waits for none that is busy elsewhere.
    pub fn with<T: Send>(threads: usize, lead: impl FnOnce(&Self) -> T + Send) -> T {
        let shares = (0..threads.max(1)).map(|_| Apart::default()).collect();
        let team = &Self { shares, job: Apart::default(), dismissed: AtomicBool::new(false) };
        if threads < 2 {
            return lead(team);
        }
        rayon::scope(|scope| {
            for member in 1..threads {
                scope.spawn(move |_| {
                    wait_until(|| team.dismissed.load(Relaxed), || team.help(member));
                });
            }
            let result = catch_unwind(AssertUnwindSafe(|| lead(team)));
            team.dismissed.store(true, Relaxed);
            result.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    pub fn threads(&self) -> usize {
        self.shares.len()
    }

    /// The results keep the order of the blocks. `work` must not use the team.
    pub fn each<B: Send, T: Send>(&self, blocks: Vec<B>, work: impl Fn(B) -> T + Sync) -> Vec<T> {
        if blocks.len().min(self.threads()) < 2 {
            return blocks.into_iter().map(work).collect();
        }
        let slots: Vec<_> = blocks.into_iter().map(|it| Mutex::new((Some(it), None))).collect();
        self.run(slots.len(), &|index| {
            let (block, result) = &mut *slots[index].lock().expect("a block has one taker");
            *result = block.take().map(&work);
        });
        let result = |slot: Mutex<(_, Option<T>)>| slot.into_inner().ok()?.1;
        slots.into_iter().map(|slot| result(slot).expect("every block has run")).collect()
    }

    fn run(&self, blocks: usize, work: &(dyn Fn(usize) + Sync)) {
        let job = Job { work, unfinished: blocks.into(), panic: Mutex::default() };
        let (none, this) = (std::ptr::null_mut(), (&raw const job).cast_mut().cast());
        let begun = self.job.0.compare_exchange(none, this, AcqRel, Relaxed);
        assert!(begun.is_ok(), "a team has one job at a time");
        let start = |member: usize| (member * blocks).div_ceil(self.threads()) as u64;
        for (member, share) in self.shares.iter().enumerate().rev() {
            share.0.0.store(start(member) | start(member + 1) << 32, Release);
        }
        self.help(0);
        wait_until(|| job.unfinished.load(Acquire) == 0, || false);
        self.job.0.store(none, Release);
        if let Some(panic) = job.panic.into_inner().expect("no holder panics") {
            resume_unwind(panic);
        }
    }

    /// Does the member's own blocks, and then those that others have not begun. Returns whether
    /// there were any. A member without a share stays out, but the leader sees the job through.
    fn help(&self, member: usize) -> bool {
        let shared = self.drain(member, true) || member == 0;
        for other in (1..self.threads()).filter(|_| shared) {
            self.drain((member + other) % self.threads(), false);
        }
        shared
    }

    fn drain(&self, member: usize, own: bool) -> bool {
        let run = |block| {
            // SAFETY: the job was set before this block was offered, and `run` keeps it alive
            // until the block counts as finished, which is the last thing done with it here.
            let job = unsafe { &*self.job.0.load(Acquire) };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.work)(block))) {
                *job.panic.lock().expect("no holder panics") = Some(panic);
            }
            job.unfinished.fetch_sub(1, Release);
        };
        std::iter::from_fn(|| self.shares[member].0.take(own)).map(run).count() > 0
    }
}

/// `meanwhile` returns whether it found something to do.
fn wait_until(done: impl Fn() -> bool, meanwhile: impl Fn() -> bool) {
    let mut idle = 0;
    while !done() {
        idle = if meanwhile() { 0 } else { idle + 1 };
        if idle < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_runs_once_and_keeps_its_place_even_with_more_members_than_threads() {
        for threads in [1, 2, 3, 64] {
            Team::with(threads, |team| {
                for count in (0..40).cycle().take(2000) {
                    let runs = AtomicUsize::new(0);
                    let doubled = team.each((0..count).collect(), |block| {
                        runs.fetch_add(1, Relaxed);
                        2 * block
                    });
                    assert!(doubled.into_iter().eq((0..count).map(|block| 2 * block)));
                    assert_eq!(runs.into_inner(), count);
                }
            });
        }
    }

    #[test]
    fn a_panic_in_a_block_reaches_the_caller() {
        let run = || Team::with(2, |team| team.each(vec![1, 0], |block| assert!(block > 0)));
        assert!(catch_unwind(run).is_err());
    }
}
