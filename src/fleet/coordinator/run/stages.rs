//! From gathering through both phases to the final model.

use super::{Run, listed};
use crate::diagnose::TrainedModel;
use crate::error::Result;
use crate::federation::{Aggregator, Phase};
use crate::fleet::coordinator::global::Global;
use crate::fleet::coordinator::ledger::{Ledger, now};
use crate::fleet::protocol::{Fate, Published, Stage};
use crate::kernels::Weights;
use crate::run::starting_heads;

impl Run<'_> {
    /// Step 1, once every site is ready or the rest have had their time.
    pub fn begin_if_gathered(&mut self) -> Result<()> {
        let classes = self.ledger.model_classes();
        if self.ledger.stage != Stage::Gathering
            || classes.len() < 2
            || !(self.awaited().is_empty() || self.latest_ready.elapsed() >= self.plan.wait)
        {
            return Ok(());
        }
        self.plan.watcher.note(format!("the classes are {classes:?}"));
        if !self.awaited().is_empty() {
            self.plan.watcher.note(format!("beginning without {}", listed(&self.awaited())));
        }
        let mut start = crate::weights::read(&self.store.backbone())?;
        start.insert_all("", starting_heads(self.plan.settings, classes.len()));
        self.ledger.began = now();
        self.enter(Phase::first(self.plan.settings), &start)?;
        self.commit().map(|()| self.announce())
    }

    /// `start` is the whole network.
    fn enter(&mut self, phase: Phase, start: &Weights) -> Result<()> {
        self.store.publish(Published::Start(phase), start)?;
        if !phase.schedule(self.plan.settings).federated {
            (self.ledger.stage, self.global) = (Stage::Finished, None);
            return Ok(());
        }
        let Ledger { stage, model, aggregator, members, .. } = &mut self.ledger;
        let model = model.as_ref().expect("some site is ready");
        let first = Global::first_version(phase, self.plan.settings, model, start)?;
        self.store.publish(Published::Version(phase, 0), &first)?;
        (*stage, *aggregator, self.global) =
            (phase.into(), Aggregator::new(0), Some(Global::new(first)?));
        for (site, member) in members {
            let seated = member.trains_in(phase) && self.fleet.sites.contains_key(site);
            (member.seat, member.weight) = (seated.then(|| aggregator.add_site()), 0.0);
        }
        Ok(())
    }

    pub(super) fn end_phase(&mut self, phase: Phase) -> Result<()> {
        for (name, _) in
            self.sites().filter(|(_, site)| site.trains_in(phase) && site.weight == 0.0)
        {
            (self.plan.watcher.tell)(phase.ended_without(name));
        }
        self.ledger.members.values_mut().for_each(|member| member.close_ticket(Fate::Late));
        let trained = self.global.take().expect("a phase has a model").weights;
        let mut start = self.store.load(Published::Start(phase))?;
        if phase == Phase::Pretrain {
            start.insert_all("", trained);
            return self.enter(Phase::Downstream, &start);
        }
        let mut weights = phase.frozen_part(self.plan.settings, &start)?;
        weights.insert_all("", trained);
        let model = TrainedModel { description: self.ledger.describe(self.plan.settings), weights };
        model.save(&self.store.model(Published::Final))?;
        self.ledger.stage = Stage::Finished;
        self.plan.folder.write_model(&model)
    }
}
