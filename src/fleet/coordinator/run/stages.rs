//! From gathering through both phases to the trained network.

use super::{Run, listed};
use crate::diagnose::TrainedModel;
use crate::error::Result;
use crate::federation::{Phase, Server, Step};
use crate::fleet::coordinator::state::{Member, now};
use crate::fleet::protocol::{Published, Receipt, Stage};

use crate::run::{add_noise_class, starting_heads};

impl<'a> Run<'a> {
    /// Step 1, once every site is ready or the rest have had their time.
    pub fn begin_if_gathered(&mut self) -> Result<()> {
        let mut classes = self.state.model_classes();
        if self.state.stage != Stage::Gathering
            || classes.len() < 2
            || self.state.check_harmless(&classes).is_err()
            || !(self.awaited().is_empty() || self.latest_ready.elapsed() >= self.options.wait)
        {
            return Ok(());
        }
        if let Some(model) = &mut self.state.model
            && self.state.classes.is_empty()
        {
            add_noise_class(self.options.settings, &mut classes);
            model.classes.clone_from(&classes);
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
                } else {
                    self.options.folder.end_without_model()?;
                }
            }
            Step::Done(weights) => {
                let model = TrainedModel { description: self.state.describe(settings), weights };
                model.save(&self.store.model(Published::Trained))?;
                self.state.stage = Stage::Calibrating;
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

    /// The sites that are alive and have had no say in this phase yet, by name.
    pub(super) fn unheard(&self) -> Vec<&str> {
        let Some(phase) = self.state.stage.phase() else { return Vec::new() };
        let is_unheard = |site: &Member| {
            let may_train = site.labelled.is_none() || site.trains_in(phase);
            may_train && site.weight == 0.0 && self.presence.is_alive(site)
        };
        let members = self.state.members.iter().filter(|(_, site)| is_unheard(site));
        members.filter_map(|(id, _)| Some(self.fleet.sites.get(id)?.as_str())).collect()
    }

    /// Whether the rounds that are left are needed for the sites that have had no say.
    pub(super) fn rounds_are_reserved(&self) -> bool {
        self.rounds().is_some_and(|rounds| rounds - self.version() <= self.unheard().len())
    }

    /// Whether the other sites wait for those. They do so well before the end, so that rounds are
    /// left in which the model takes in what the slow ones bring.
    pub(super) fn holds_back(&self) -> bool {
        let is_late = self.rounds().is_some_and(|rounds| rounds - self.version() <= rounds / 4);
        is_late && !self.unheard().is_empty() || self.rounds_are_reserved()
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
