//! Holds each changed file back until its writer seems to have finished.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::folders::{Stamp, is_wanted};
use super::notifications::Writer;

/// A writer that has stalled for so long with the file open may never close it.
const LONGEST_STALL: Duration = Duration::from_secs(60);
/// More files at once are a backlog, which must not hold up those that arrive meanwhile.
const BACKLOG: usize = 256;

pub struct Arrival {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub writer: Writer,
    /// Since when it has had this stamp.
    pub since: Instant,
    /// Whether it has been named as unreadable, and waits only to be tried again.
    pub is_named: bool,
}

pub struct Arrivals {
    settle: Duration,
    /// Each with the time at which to look at it again.
    waiting: HashMap<PathBuf, (Arrival, Instant)>,
    next_due: Option<Instant>,
    fresh: VecDeque<Arrival>,
    backlog: VecDeque<Arrival>,
}

impl Arrivals {
    pub fn new(settle: Duration) -> Self {
        let (fresh, backlog) = Default::default();
        Self { settle, waiting: HashMap::new(), next_due: None, fresh, backlog }
    }

    /// The file has had this stamp since `now`.
    pub fn add(&mut self, path: PathBuf, stamp: Stamp, now: Instant) {
        let writer = match self.waiting.get(&path) {
            // One that had finished has begun again, unless it only set the file's time.
            Some((was, _)) if was.writer == Writer::Writing || was.stamp.bytes == stamp.bytes => {
                was.writer
            }
            _ => Writer::Unknown,
        };
        self.postpone(
            Arrival { path, stamp, writer, since: now, is_named: false },
            now + self.settle,
        );
    }

    pub fn postpone(&mut self, mut arrival: Arrival, until: Instant) {
        self.next_due = Some(self.next_due.map_or(until, |due| due.min(until)));
        // The key has the path meanwhile.
        self.waiting.insert(std::mem::take(&mut arrival.path), (arrival, until));
    }

    pub fn set_writer(&mut self, path: &Path, writer: Writer) {
        if let Some((arrival, _)) = self.waiting.get_mut(path) {
            arrival.writer = writer;
        }
    }

    /// After the system has dropped changes, among which may be a writer's end.
    pub fn forget_writers(&mut self) {
        self.waiting.values_mut().for_each(|(arrival, _)| arrival.writer = Writer::Unknown);
    }

    /// How long nothing will be ready, if any file waits.
    pub fn idle_for(&self) -> Option<Duration> {
        let due = self.next_due.map(|due| due.saturating_duration_since(Instant::now()));
        if self.fresh.is_empty() && self.backlog.is_empty() { due } else { Some(Duration::ZERO) }
    }

    /// Whether no file that changed before `time` still waits for its first answer.
    pub fn has_answered_until(&self, time: Instant) -> bool {
        let waiting = self.waiting.values().map(|(arrival, _)| arrival);
        let mut all = self.backlog.iter().chain(&self.fresh).chain(waiting);
        all.all(|one| one.is_named || one.since > time)
    }

    /// Up to `most` files that have settled. Those that settle together come in the `order`.
    pub fn take<K: Ord>(&mut self, most: usize, order: impl Fn(&Arrival) -> K) -> Vec<Arrival> {
        let now = Instant::now();
        if self.next_due.is_some_and(|due| due <= now) {
            let mut settled = self.settled(now);
            settled.sort_by_cached_key(order);
            match settled.len() > BACKLOG {
                true if self.backlog.is_empty() => self.backlog = settled.into(),
                true => self.backlog.extend(settled),
                false => self.fresh.extend(settled),
            }
        }
        let queue = if self.fresh.is_empty() { &mut self.backlog } else { &mut self.fresh };
        let taken = queue.drain(..most.min(queue.len())).collect();
        queue.shrink_to(2 * queue.len());
        taken
    }

    fn settled(&mut self, now: Instant) -> Vec<Arrival> {
        let due = self.waiting.extract_if(|_, (_, due)| *due <= now);
        let mut due: Vec<_> = due.map(|(path, (arrival, _))| Arrival { path, ..arrival }).collect();
        self.waiting.shrink_to(2 * self.waiting.len());
        self.next_due = self.waiting.values().map(|&(_, due)| due).min();
        // The other file of a pair may have come meanwhile, and stands for this one.
        due.retain(|one| is_wanted(&one.path));
        let is_open = |one: &mut Arrival| {
            let is_old = one.stamp.modified.elapsed().is_ok_and(|age| age > LONGEST_STALL);
            let is_begun = one.writer == Writer::Unknown && one.stamp.bytes == 0 && !is_old;
            (one.writer == Writer::Writing || is_begun) && now - one.since < LONGEST_STALL
        };
        for open in due.extract_if(.., is_open).collect::<Vec<_>>() {
            self.postpone(open, now + self.settle);
        }
        due
    }

    pub fn is_waiting(&self, path: &Path) -> bool {
        self.waiting.contains_key(path)
    }
}
