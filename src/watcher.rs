//! A long job's progress, and how it hears that it should stop.

use crate::error::{Error, Result};
use crate::kernels::DeviceError;

/// What a long job tells whoever waits for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A stage begins.
    Stage {
        /// Such as `reading` or `training`.
        name: &'static str,
        /// The steps that an earlier run did.
        done: usize,
        /// All its steps, or 0 if their number is not known.
        total: usize,
    },
    /// The stage has gone further.
    Advance {
        /// Since the last event.
        steps: usize,
        /// The mean loss, where a training round has ended.
        loss: Option<f32>,
    },
    /// Something worth knowing.
    Note(String),
    /// Something that may make the result worse.
    Warning(String),
    /// A GPU that was chosen automatically failed like this, and the job goes on with the CPU.
    Fallback(DeviceError),
}

/// Follows a job's progress, and can stop it.
#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    /// Receives every event.
    pub tell: &'a dyn Fn(Event),
    /// Asked between steps. Once it says yes, the job saves its state and ends with
    /// [`Error::Stopped`].
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Watcher<'_> {
    /// Ignores every event, and never stops the job.
    pub const NONE: Watcher<'static> = Watcher { tell: &|_| {}, should_stop: &|| false };

    /// A stage of `total` steps, or of an unknown length if that is 0.
    pub(crate) fn begin(&self, name: &'static str, total: usize) {
        (self.tell)(Event::Stage { name, done: 0, total });
    }

    pub(crate) fn advance(&self, steps: usize) {
        (self.tell)(Event::Advance { steps, loss: None });
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        (self.tell)(Event::Note(text.into()));
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        (self.tell)(Event::Warning(text.into()));
    }

    pub(crate) fn go_on(&self) -> Result<()> {
        if (self.should_stop)() { Err(Error::Stopped) } else { Ok(()) }
    }
}
