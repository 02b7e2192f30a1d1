//! A run as the coordinator sees it: its state, and how that is saved and shown.

mod calibration;
mod opening;
mod presence;
mod requests;
mod stages;
mod updates;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use self::presence::Presence;
use crate::error::Result;
use crate::federation::{Phase, Server};
use crate::fleet::coordinator::Coordinator;

use crate::fleet::coordinator::inbox::Inbox;
use crate::fleet::coordinator::state::{CoordinatorState, Member};
use crate::fleet::coordinator::status::Status;
use crate::fleet::coordinator::store::Store;
use crate::fleet::disk;
use crate::fleet::protocol::{Published, Stage};
use crate::fleet::setup::Fleet;
use crate::watcher::Event;

pub struct Run<'a> {
    options: Coordinator<'a>,
    pub fleet: Fleet,
    pub store: Store,
    pub state: CoordinatorState,
    inbox: Inbox,
    /// Present in a phase.
    server: Option<Server<'a>>,
    latest_ready: Instant,
    pub presence: Presence,
    /// Spent on sites' messages since this process began, and the updates applied in that time.
    effort: (Duration, u32),
}

impl<'a> Run<'a> {
    /// Makes the state durable, then drops the files that it no longer names.
    fn commit(&self) -> Result<()> {
        disk::write_json(&self.store.state(), &self.state)?;
        let tickets =
            || self.state.members.values().filter_map(|member| Some(&member.ticket.as_ref()?.0));
        let open: HashSet<_> = tickets().map(|ticket| ticket.id.as_str()).collect();
        disk::sweep(&self.store.inbox(), |name| open.contains(name));
        if self.state.stage != Stage::Gathering {
            let lasting = [
                Published::Start(Phase::Pretrain),
                Published::Start(Phase::Downstream),
                Published::Final,
            ];
            let current = match self.state.stage {
                Stage::Calibrating => Some(Published::Trained),
                stage => stage.phase().map(|phase| Published::Version(phase, self.version())),
            };
            // To resume from, if the current one is damaged.
            let previous = self.state.stage.phase().zip(self.version().checked_sub(1));
            let previous = previous.map(|(phase, version)| Published::Version(phase, version));
            let wanted = tickets()
                .map(|ticket| ticket.model())
                .chain(lasting)
                .chain(current)
                .chain(previous);
            let wanted: HashSet<_> = wanted.map(Published::file_name).collect();
            disk::sweep(&self.store.models(), |name| wanted.contains(name));
        }
        Ok(())
    }

    fn version(&self) -> usize {
        self.state.aggregator.version()
    }

    pub fn progress(&self) -> (Stage, usize) {
        (self.state.stage, self.version())
    }

    fn rounds(&self) -> Option<usize> {
        self.state.stage.phase().map(|phase| phase.schedule(self.options.settings).rounds)
    }

    fn announce(&self) {
        let (name, done) = match self.state.stage {
            Stage::Gathering => ("gathering", 0),
            Stage::Calibrating => ("calibrating", 0),
            Stage::Finished => ("finished", 0),
            stage => (stage.phase().map_or("", Phase::name), self.version()),
        };
        (self.options.watcher.tell)(Event::Stage { name, done, total: self.rounds().unwrap_or(0) });
    }

    /// Those of the roster, by name.
    fn sites(&self) -> impl Iterator<Item = (&str, Member)> {
        let member = |id| self.state.members.get(id).cloned().unwrap_or_default();
        self.fleet.sites.iter().map(move |(id, name)| (name.as_str(), member(id)))
    }

    /// The sites from which this stage still wants something.
    pub fn awaited(&self) -> Vec<&str> {
        let awaited = |site: &Member| match self.state.stage.phase() {
            Some(phase) => site.labelled.is_none() || site.trains_in(phase),
            None if self.state.stage == Stage::Finished => !site.has_model,
            None if self.state.stage == Stage::Calibrating => self.owes_sums(site),
            None => site.labelled.is_none(),
        };
        let mut names: Vec<_> =
            self.sites().filter(|(_, site)| awaited(site)).map(|(name, _)| name).collect();
        names.sort();
        names
    }

    pub fn waiting_for(&self) -> String {
        let (sites, classes) = (listed(&self.awaited()), self.state.model_classes());
        match self.state.stage {
            Stage::Gathering if classes.len() < 2 => {
                format!("labelled recordings of two classes; so far the sites have {classes:?}")
            }
            Stage::Gathering if self.state.check_harmless(&classes).is_err() => format!(
                "a site with a harmless class, or whose dataset.toml says which of {classes:?} are harmless"
            ),
            Stage::Gathering => format!("{sites} to join"),
            Stage::Finished => format!(
                "{sites} to fetch the final model; it is safe to stop, as a resumed run offers it again"
            ),
            Stage::Calibrating => format!("the sums of {sites}"),
            _ if self.holds_back() => format!("a first update from {}", listed(&self.unheard())),
            _ => format!("an update from {sites}"),
        }
    }

    pub fn timed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let began = Instant::now();
        let result = work(self);
        self.effort.0 += began.elapsed();
        result
    }

    pub fn status(&self) -> Status {
        Status::new(
            &self.state,
            self.rounds(),
            self.sites(),
            self.effort.0.checked_div(self.effort.1),
        )
    }
}

fn listed(names: &[&str]) -> String {
    const SHOWN: usize = 8;
    match names.len() {
        0 => "a new site".into(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}
