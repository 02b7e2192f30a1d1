//! A site of a fleet: the simulation's own rounds, with the coordinator in place of its server.

mod diary;
mod heartbeat;
mod rounds;
mod uplink;

use std::time::{Duration, Instant};

use diary::Diary;
use rounds::Rounds;
pub use uplink::Uplink;

use super::disk;
use super::protocol::{Ask, Id};
use super::setup::Bundle;
use crate::data::Entry;
use crate::error::{Error, Result};
use crate::kernels::Executor;
use crate::run::{FleetData, Job, Outcome, RunFolder, Settings, Start};
use crate::watcher::Watcher;

/// The coordinator may have ended already, so a site tries no longer than this to take its leave.
const FAREWELL: Duration = Duration::from_secs(10);

pub struct Participant<'a> {
    pub executor: &'a dyn Executor,
    pub bundle: &'a Bundle,
    pub entries: &'a [Entry],
    /// Without them, a share of `entries` is held out.
    pub test: Option<&'a [Entry]>,
    /// Lays the site's own choices over the coordinator's settings.
    pub adjust: &'a dyn Fn(&mut Settings),
    pub folder: &'a RunFolder,
    /// Otherwise it goes on with the run in the folder.
    pub overwrite: bool,
    pub watcher: Watcher<'a>,
}

impl Participant<'_> {
    /// Returns nothing if the folder had the final model already.
    pub fn join(&self) -> Result<Option<Outcome>> {
        let Self { executor, bundle, folder, watcher, .. } = *self;
        if let Some(other) = self.entries.iter().find(|entry| entry.site != self.entries[0].site) {
            let cause = format!("the data has several sites, such as {:?}", other.site);
            return Err(Error::invalid(cause, "pass only this site's folder, DATA/SITE"));
        }
        let _lock = disk::lock(folder.path(), "run")?;
        let diary = if self.overwrite { None } else { Diary::open(folder)? };
        if diary.is_none() && !self.overwrite && folder.holds_training() {
            let hint = "replace it with --force, or choose another --out";
            return Err(Error::at(folder.path(), "already holds a run that is no site's", hint));
        }
        if let Some(diary) = diary.as_ref().filter(|diary| diary.notes.finished) {
            return self.take_leave(&diary.notes.run).map(|()| None);
        }

        watcher.begin("connecting", 0);
        let mut uplink =
            Uplink::new(bundle, diary.as_ref().map(|diary| diary.notes.run.clone()), watcher);
        let (run, mut settings) = uplink.settings()?;
        (self.adjust)(&mut settings);
        if self.entries.iter().all(|entry| entry.class.is_none()) {
            settings.data.holdout = 0.0;
        }
        settings.check()?;
        let own = |entries: &[Entry]| -> Vec<_> {
            entries
                .iter()
                .map(|entry| Entry { site: bundle.name.clone(), ..entry.clone() })
                .collect()
        };
        let (entries, test) = (&own(self.entries), self.test.map(own));
        let (settings, test) = (&settings, test.as_deref());
        let job = Job { executor, settings, entries, test, folder, start: Start::Resume, watcher };

        let outcome = heartbeat::while_beating(bundle, &run, |stage| {
            let data = FleetData::load(executor, settings, entries, test, watcher)?;
            job.check_sites(&data)?;
            let diary = match diary {
                Some(diary) => {
                    folder.check_same_data(diary.notes.data, data.fingerprint()).map(|()| diary)
                }
                None => {
                    folder.begin(settings, &data.listing)?;
                    Diary::begin(folder, run.clone(), data.fingerprint())
                }
            };
            Rounds::new(&job, &data, uplink, diary?, stage).until_the_end(data)
        })?;
        self.take_leave(&run).map(|()| Some(outcome))
    }

    fn take_leave(&self, run: &Id) -> Result<()> {
        let began = Instant::now();
        let should_stop = || began.elapsed() > FAREWELL || (self.watcher.should_stop)();
        let watcher = Watcher { should_stop: &should_stop, ..Watcher::NONE };
        match Uplink::new(self.bundle, Some(run.clone()), watcher).ask(Ask::Farewell) {
            Err(Error::Stopped) => Ok(()),
            answer => answer.map(drop),
        }
    }
}
