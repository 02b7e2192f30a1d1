//! Going on with the CPU when a GPU that nobody asked for by name cannot do the job.

use std::cell::Cell;

use super::Device;
use crate::error::{Error, Result};
use crate::kernels::Executor;
use crate::watcher::{Event, Watcher};

impl Device {
    /// Runs `job`, and runs it again on the fallback if the device fails before a training round
    /// has ended. After that a failure ends the job, since the CPU may need hours for the rest.
    pub(crate) fn run<T>(
        &self,
        watcher: Watcher,
        mut job: impl FnMut(&dyn Executor, Watcher) -> Result<T>,
    ) -> Result<T> {
        let has_trained = Cell::new(false);
        let tell = |event| {
            has_trained.update(|has| has || matches!(event, Event::Advance { loss: Some(_), .. }));
            (watcher.tell)(event)
        };
        match (job(self.executor(), Watcher { tell: &tell, ..watcher }), self.fallback()) {
            (Err(Error::Device(cause)), Some(other)) if !has_trained.get() => {
                (watcher.tell)(Event::Fallback(cause));
                job(other.executor(), watcher)
            }
            (result, _) => result,
        }
    }
}
