//! A long job's progress, and how it hears that it should stop.

use crate::error::{Error, Result};

/// What a long job tells whoever waits for it.
#[derive(Clone, Debug)]
pub enum Event {
    /// A stage of `total` steps begins, `done` of them in an earlier run.
    Stage {
        name: &'static str,
        done: usize,
        total: usize,
    },
    Advance {
        steps: usize,
        loss: Option<f32>,
    },
    Note(String),
    Warning(String),
}

/// A job's link to whoever waits for it.
#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    pub tell: &'a dyn Fn(Event),
    /// Asked between steps.
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Watcher<'_> {
    pub const NONE: Watcher<'static> = Watcher { tell: &|_| {}, should_stop: &|| false };

    /// A stage of `total` steps, or of an unknown length if that is 0.
    pub fn begin(&self, name: &'static str, total: usize) {
        (self.tell)(Event::Stage { name, done: 0, total });
    }

    pub fn advance(&self, steps: usize) {
        (self.tell)(Event::Advance { steps, loss: None });
    }

    pub fn note(&self, text: impl Into<String>) {
        (self.tell)(Event::Note(text.into()));
    }

    pub fn warn(&self, text: impl Into<String>) {
        (self.tell)(Event::Warning(text.into()));
    }

    pub fn go_on(&self) -> Result<()> {
        if (self.should_stop)() { Err(Error::Stopped) } else { Ok(()) }
    }
}
