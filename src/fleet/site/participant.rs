//! A site's whole part in a run, from connecting to its final model.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::heartbeat;
use super::rounds::Rounds;
use super::state::SiteState;
use super::uplink::Uplink;
use crate::diagnose::Evaluation;
use crate::error::{Error, Result};
use crate::fleet::protocol::{Ask, Id, Offer};
use crate::fleet::setup::Bundle;
use crate::pipeline::Device;
use crate::run::{Dataset, Job, RunFolder, Settings, TrainingData, reload};
use crate::watcher::Watcher;

/// The coordinator may have ended already, so a site tries no longer than this to sign off.
const SIGN_OFF: Duration = Duration::from_secs(10);

/// A site that takes part in a fleet's run, as `ssafl fleet join` does.
#[derive(Clone, Copy)]
pub struct Participant<'a> {
    /// Who it is.
    pub bundle: &'a Bundle,
    /// Its own recordings, which never leave it.
    pub data: &'a Dataset,
    /// Lays the site's own choices over the coordinator's settings.
    pub adjust: &'a dyn Fn(&mut Settings),
    /// The folder for its model, its state and its report.
    pub out: &'a Path,
    /// Replaces the run in that folder. Otherwise the site goes on with it.
    pub overwrite: bool,
    /// Follows the work, and can stop it.
    pub watcher: Watcher<'a>,
}

impl Participant<'_> {
    /// Returns the scores on its test recordings, unless it has none or had the model already.
    pub fn join(self, device: &Device) -> Result<Option<Evaluation>> {
        let (Self { bundle, watcher, .. }, folder) = (self, &RunFolder::new(self.out));
        let mut dataset = self.data.clone();
        if let Some(other) =
            dataset.entries.iter().find(|entry| entry.site != dataset.entries[0].site)
        {
            let cause = format!("the data has several sites, such as {:?}", other.site);
            return Err(Error::invalid(cause, "use only this site's folder, DATA/SITE"));
        }
        for entry in dataset.entries.iter_mut().chain(dataset.test.iter_mut().flatten()) {
            entry.site.clone_from(&bundle.name);
        }
        let _lock = folder.lock()?;
        let state = if self.overwrite { None } else { SiteState::open(folder)? };
        if state.is_none() && !self.overwrite && folder.holds_training() {
            let cause = "holds a run that was not trained by a site of a fleet";
            let hint = "replace it with `Start::Overwrite`, or choose another folder";
            return Err(Error::at(folder.path(), cause, hint));
        }
        if let Some(state) = state.as_ref().filter(|state| state.record.finished) {
            return self.sign_off(&state.record.run).map(|()| None);
        }

        watcher.begin("connecting", 0);
        let mut uplink =
            Uplink::new(bundle, state.as_ref().map(|state| state.record.run.clone()), watcher);
        let (run, mut settings) = uplink.settings()?;
        (self.adjust)(&mut settings);
        // The wait for the coordinator may have been long.
        let listed = dataset.entries.len();
        dataset.entries.retain(|entry| entry.source.path().is_none_or(Path::exists));
        if dataset.entries.is_empty() {
            let hint = "check that the data's folder is there, and join again";
            return Err(Error::invalid(format!("all {listed} recordings are gone"), hint));
        } else if dataset.entries.len() < listed {
            watcher.note(format!("{} recordings are gone", listed - dataset.entries.len()));
        }
        if dataset.entries.iter().all(|entry| entry.class.is_none()) {
            settings.data.holdout = 0.0;
        }
        settings.check()?;
        let settings = &settings;

        let outcome = heartbeat::while_beating(bundle, &run, |stage| {
            let mut data = match &state {
                Some(state) => reload(
                    settings,
                    &dataset,
                    (folder, state.record.data),
                    HashMap::new(),
                    watcher,
                )?,
                None => TrainingData::load(settings, &dataset, HashMap::new(), watcher)?,
            };
            data.check_own_classes()?;
            data.check_sites(settings)?;
            let state = match state {
                Some(state) => folder.write_listing(&data.listing).map(|()| state)?,
                None => {
                    folder.begin(settings, &data.listing)?;
                    SiteState::begin(folder, run.clone(), data.fingerprint())?
                }
            };
            let mut rounds = Rounds::new(Offer::of(&data), uplink, state, stage, watcher);
            data.classes = rounds.wait_for_the_run()?;
            device.run(watcher, |executor, watcher| {
                rounds.until_the_end(Job { executor, settings, data: &data, folder, watcher })
            })
        })?;
        self.sign_off(&run).map(|()| outcome.evaluation)
    }

    fn sign_off(&self, run: &Id) -> Result<()> {
        let began = Instant::now();
        let should_stop = || began.elapsed() > SIGN_OFF || (self.watcher.should_stop)();
        let watcher = Watcher { should_stop: &should_stop, ..Watcher::NONE };
        match Uplink::new(self.bundle, Some(run.clone()), watcher).ask(Ask::SignOff) {
            Err(Error::Stopped) => Ok(()),
            answer => answer.map(drop),
        }
    }
}
