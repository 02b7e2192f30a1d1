//! Which sites are alive, and in which process.

use std::collections::BTreeMap;

use crate::fleet::coordinator::state::{Member, now};
use crate::fleet::protocol::Id;

/// Seconds without a message after which nobody waits for a site. A working one calls every 3.
const SILENCE: f64 = 20.0;

pub struct Presence {
    /// Before this, no site could be heard.
    listening_since: f64,
    processes: BTreeMap<Id, Processes>,
}

/// Those that have asked for turns with one site's bundle.
struct Processes {
    current: Id,
    previous: Option<Id>,
    refused: Option<Id>,
}

impl Presence {
    pub fn new() -> Self {
        Self { listening_since: now(), processes: BTreeMap::new() }
    }

    /// After an outage, every site has its time to call again.
    pub fn listen_anew(&mut self) {
        self.listening_since = now();
    }

    pub fn is_alive(&self, site: &Member) -> bool {
        site.last_contact.is_some_and(|time| now() - time.max(self.listening_since) < SILENCE)
    }

    /// A new process of a site is a restart, unless the one before it speaks again. Then there are
    /// two, and the earlier one stays.
    pub fn admits(&mut self, site: &Id, process: &Id) -> bool {
        let first = || Processes { current: process.clone(), previous: None, refused: None };
        let known = self.processes.entry(site.clone()).or_insert_with(first);
        if known.refused.as_ref() == Some(process) {
            return false;
        }
        if known.current != *process {
            let replaced = Some(std::mem::replace(&mut known.current, process.clone()));
            match known.previous.take() {
                Some(previous) if previous == *process => known.refused = replaced,
                _ => known.previous = replaced,
            }
        }
        true
    }
}
