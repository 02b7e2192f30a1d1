//! From the trained network to the final model: each site gives its sums, and they are merged.

use std::path::Path;

use super::Run;
use crate::diagnose::{Sums, TrainedModel};
use crate::error::Result;
use crate::files;
use crate::fleet::coordinator::state::Member;
use crate::fleet::protocol::{Id, Published, Receipt, Stage};
use crate::run::VerdictSettings;

impl Run<'_> {
    pub(super) fn owes_sums(&self, site: &Member) -> bool {
        !site.has_summed && self.presence.is_alive(site)
    }

    pub(super) fn receive_sums(&mut self, site: &Id, file: &[u8]) -> Result<()> {
        let model = self.state.describe(self.options.settings);
        if Sums::from_file(file, Path::new(""), &model).is_err() {
            return self.refuse(site, "its sums are malformed, or not of this model".into());
        }
        files::replace(&self.store.sums(site), file)?;
        let member = self.state.member(site);
        member.has_summed = true;
        member.close_ticket(Receipt::Summed);
        self.commit()?;
        self.finish_if_summed()
    }

    /// Once every site that is alive has given its sums.
    pub fn finish_if_summed(&mut self) -> Result<()> {
        if self.state.stage != Stage::Calibrating || !self.awaited().is_empty() {
            return Ok(());
        }
        let has_summed =
            |site: &&Id| self.state.members.get(*site).is_some_and(|one| one.has_summed);
        let summed: Vec<_> = self.fleet.sites.keys().filter(has_summed).collect();
        if summed.is_empty() {
            return Ok(());
        }
        let (settings, watcher) =
            (VerdictSettings::of(self.options.settings), self.options.watcher);
        let mut model = TrainedModel::load(&self.store.model(Published::Trained))?;
        let read = |site: &Id| {
            let path = self.store.sums(site);
            Sums::from_file(&files::read(&path)?, &path, &model.description)
        };
        let mut sums = Vec::new();
        for site in summed {
            let Ok(own) = read(site) else {
                watcher.note(format!(
                    "the sums of site {:?} are damaged; asking again",
                    self.fleet.sites[site]
                ));
                let site = site.clone();
                self.state.member(&site).has_summed = false;
                return self.commit();
            };
            sums.push(own);
        }
        for (name, _) in self.sites().filter(|(_, one)| one.labelled.is_some() && !one.has_summed) {
            watcher.note(format!("calibrating without site {name:?}, which is silent"));
        }
        let calibration = Sums::merge(sums, (&mut model, 0), settings, watcher);
        model.description.calibrations = vec![calibration];
        model.save(&self.store.model(Published::Final))?;
        self.options.folder.write_model(&model)?;
        self.state.members.values_mut().for_each(|member| member.close_ticket(Receipt::Late));
        self.state.stage = Stage::Finished;
        self.commit().map(|()| self.announce())
    }
}
