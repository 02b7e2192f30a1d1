//! From gathering through both phases to the final model.

use super::{Run, listed};
use crate::diagnose::TrainedModel;
use crate::error::Result;
use crate::federation::{Phase, Server, Step};
use crate::fleet::coordinator::state::now;
use crate::fleet::protocol::{Published, Receipt, Stage};

use crate::run::starting_heads;

impl<'a> Run<'a> {
    /// Step 1, once every site is ready or the rest have had their time.
    pub fn begin_if_gathered(&mut self) -> Result<()> {
        let classes = self.state.model_classes();
        if self.state.stage != Stage::Gathering
            || classes.len() < 2
            || !(self.awaited().is_empty() || self.latest_ready.elapsed() >= self.options.wait)
        {
            return Ok(());
        }
        self.options.watcher.note(format!("the classes are {classes:?}"));
        if !self.awaited().is_empty() {
            self.options.watcher.note(format!("beginning without {}", listed(&self.awaited())));
        }
        let mut start = crate::weights::read(&self.store.backbone())?;
        start.insert_all("", starting_heads(self.options.settings, &classes)?);
        self.state.began = now();
        self.take(Step::Train(Phase::first(self.options.settings), start))
    }

    fn take(&mut self, step: Step) -> Result<()> {
        let settings = self.options.settings;
        self.state.stage = Stage::Finished;
        match step {
            Step::Train(phase, start) => {
                self.store.publish(Published::Start(phase), &start)?;
                // Otherwise each site goes on alone from there.
                if phase.schedule(settings).federated {
                    self.begin(Server::on_host(
                        settings,
                        phase,
                        self.state.model_classes().len(),
                        start,
                    )?)?;
                }
            }
            Step::Done(weights) => {
                let model = TrainedModel { description: self.state.describe(settings), weights };
                model.save(&self.store.model(Published::Final))?;
                self.options.folder.write_model(&model)?;
            }
        }
        self.commit().map(|()| self.announce())
    }

    fn begin(&mut self, mut server: Server<'a>) -> Result<()> {
        self.store.publish(Published::Version(server.phase, 0), &server.weights()?)?;
        for (site, member) in &mut self.state.members {
            let trains = member.trains_in(server.phase) && self.fleet.sites.contains_key(site);
            (member.index, member.weight) = (trains.then(|| server.aggregator.add_site()), 0.0);
        }
        (self.state.stage, self.state.aggregator) =
            (server.phase.into(), server.aggregator.clone());
        self.server = Some(server);
        Ok(())
    }

    pub(super) fn end_phase(&mut self, phase: Phase) -> Result<()> {
        for (name, _) in
            self.sites().filter(|(_, site)| site.trains_in(phase) && site.weight == 0.0)
        {
            (self.options.watcher.tell)(phase.ended_without(name));
        }
        self.state.members.values_mut().for_each(|member| member.close_ticket(Receipt::Late));
        let step = self.server.take().expect("a phase has a server").end()?;
        self.take(step)
    }
}
