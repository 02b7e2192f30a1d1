//! A run as the coordinator sees it: how it opens, moves from stage to stage and is saved.

mod requests;
mod updates;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Coordinator;
use super::global::Global;
use super::inbox::Inbox;
use super::ledger::{Ledger, Member, now};
use super::status::Status;
use super::store::Store;
use crate::data::{Form, class_of};
use crate::error::{Error, Result};
use crate::federation::{Aggregator, Phase, Start, starting_backbone, starting_heads};
use crate::fleet::disk;
use crate::fleet::protocol::{Fate, Id, MOST_CLASSES, Published, Stage};
use crate::fleet::setup::Fleet;
use crate::model::Weights;
use crate::train::{Event, TrainedModel};

pub struct Run<'a> {
    plan: Coordinator<'a>,
    pub fleet: Fleet,
    pub store: Store,
    pub ledger: Ledger,
    inbox: Inbox,
    /// Present in a phase.
    global: Option<Global>,
    latest_ready: Instant,
    /// Spent on sites' messages since this process began, and the updates applied in that time.
    effort: (Duration, u32),
}

impl<'a> Run<'a> {
    pub fn open(plan: Coordinator<'a>, fleet: Fleet) -> Result<Self> {
        let Coordinator { settings, folder, .. } = plan;
        let store = Store::new(folder);
        let ledger = match (plan.start, Coordinator::began_in(folder)) {
            (Start::Resume, true) => disk::read_json(&store.ledger())?.expect("it exists"),
            (Start::New, _) if folder.holds_a_run() => return Err(folder.refuse_overwriting()),
            (Start::Resume, false) if folder.holds_training() => {
                let hint =
                    "pass the folder that `ssafl fleet serve` wrote, or choose another --out";
                return Err(Error::at(folder.path(), "holds a run that is no coordinator's", hint));
            }
            _ => Self::first_ledger(plan, &fleet, &store)?,
        };
        folder.check_same_settings(&ledger.settings, settings)?;
        if (plan.keep_updates && !ledger.keep_updates)
            || !(plan.classes.is_empty() || sorted_classes(plan.classes) == ledger.classes)
        {
            let cause = "began with other --classes, or without --keep-updates";
            return Err(Error::at(folder.path(), cause, "resume without them, or start a new run"));
        }
        let current = |phase| store.load(Published::Version(phase, ledger.aggregator.version()));
        let global = ledger.stage.phase().map(|phase| Global::new(current(phase)?)).transpose()?;
        let (inbox, latest_ready) = (Inbox(store.inbox()), Instant::now());
        let run = Self {
            plan,
            fleet,
            store,
            ledger,
            inbox,
            global,
            latest_ready,
            effort: Default::default(),
        };
        run.announce();
        run.append_metrics("").map(|_| run)
    }

    fn first_ledger(plan: Coordinator, fleet: &Fleet, store: &Store) -> Result<Ledger> {
        let Coordinator { settings, folder, keep_updates, .. } = plan;
        settings.check()?;
        let data = &settings.data;
        if data.deal_to.is_some() || data.name_pattern.is_some() || data.form != Form::default() {
            let cause =
                "data.deal_to, data.name_pattern and data.form are not a coordinator's to set";
            let hint = "remove them; each site states how its files are read to `fleet join`";
            return Err(Error::invalid(cause, hint));
        }
        if settings.aggregation.synchronous {
            let cause = "aggregation.synchronous is for simulations; in a fleet no site waits";
            return Err(Error::invalid(cause, "remove it"));
        }
        if let Some(name) =
            settings.sites.keys().find(|name| !fleet.sites.values().any(|known| known == *name))
        {
            let cause = format!("the settings name a site {name:?} that the fleet lacks");
            return Err(Error::invalid(cause, "`ssafl fleet add` adds one"));
        }
        let classes = sorted_classes(plan.classes);
        if !plan.classes.is_empty() && !(2..=MOST_CLASSES).contains(&classes.len()) {
            let cause = format!("--classes takes 2 to {MOST_CLASSES} names");
            return Err(Error::invalid(cause, "write them as in --classes corona,noise,void"));
        }
        let backbone = starting_backbone(settings)?;
        folder.begin(settings, &[])?;
        backbone.save(&store.backbone(), &serde_json::json!({}))?;
        let ledger = Ledger {
            run: Id::random(),
            settings: settings.to_toml(),
            keep_updates,
            classes,
            stage: Stage::Gathering,
            began: now(),
            model: None,
            aggregator: Aggregator::new(0),
            members: Default::default(),
            metrics_len: 0,
        };
        disk::write_json(&store.ledger(), &ledger).map(|()| ledger)
    }

    /// Makes the ledger durable, then drops the files that it no longer names.
    fn commit(&self) -> Result<()> {
        disk::write_json(&self.store.ledger(), &self.ledger)?;
        let tickets =
            || self.ledger.members.values().filter_map(|member| Some(&member.ticket.as_ref()?.0));
        let open: HashSet<_> = tickets().map(|ticket| ticket.id.as_str()).collect();
        disk::sweep(&self.store.inbox(), |name| open.contains(name));
        if self.ledger.stage != Stage::Gathering {
            let lasting = [
                Published::Start(Phase::Pretrain),
                Published::Start(Phase::Downstream),
                Published::Final,
            ];
            let current =
                self.ledger.stage.phase().map(|phase| Published::Version(phase, self.version()));
            let wanted = tickets().map(|ticket| ticket.model()).chain(lasting).chain(current);
            let wanted: HashSet<_> = wanted.map(Published::file_name).collect();
            disk::sweep(&self.store.models(), |name| wanted.contains(name));
        }
        Ok(())
    }

    fn version(&self) -> usize {
        self.ledger.aggregator.version()
    }

    pub fn progress(&self) -> (Stage, usize) {
        (self.ledger.stage, self.version())
    }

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
        let (mut start, _) = Weights::read(&self.store.backbone())?;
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

    fn end_phase(&mut self, phase: Phase) -> Result<()> {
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

    fn rounds(&self) -> Option<usize> {
        self.ledger.stage.phase().map(|phase| phase.schedule(self.plan.settings).rounds)
    }

    fn announce(&self) {
        let (name, done) = match self.ledger.stage {
            Stage::Gathering => ("gathering", 0),
            Stage::Finished => ("finished", 0),
            stage => (stage.phase().map_or("", Phase::name), self.version()),
        };
        (self.plan.watcher.tell)(Event::Stage { name, done, total: self.rounds().unwrap_or(0) });
    }

    /// Those of the roster, by name.
    fn sites(&self) -> impl Iterator<Item = (&str, Member)> {
        let member = |id| self.ledger.members.get(id).cloned().unwrap_or_default();
        self.fleet.sites.iter().map(move |(id, name)| (name.as_str(), member(id)))
    }

    /// The sites from which this stage still wants something.
    pub fn awaited(&self) -> Vec<&str> {
        let awaited = |site: &Member| match self.ledger.stage.phase() {
            Some(phase) => site.labelled.is_none() || site.trains_in(phase),
            None if self.ledger.stage == Stage::Finished => !site.has_model,
            None => site.labelled.is_none(),
        };
        let mut names: Vec<_> =
            self.sites().filter(|(_, site)| awaited(site)).map(|(name, _)| name).collect();
        names.sort();
        names
    }

    pub fn waiting_for(&self) -> String {
        let (sites, classes) = (listed(&self.awaited()), self.ledger.model_classes());
        match self.ledger.stage {
            Stage::Gathering if classes.len() < 2 => {
                format!("labelled recordings of two classes; so far the sites have {classes:?}")
            }
            Stage::Gathering => format!("{sites} to join"),
            Stage::Finished => format!(
                "{sites} to fetch the final model; it is safe to stop, and --resume offers it again"
            ),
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
            &self.ledger,
            self.rounds(),
            self.sites(),
            self.effort.0.checked_div(self.effort.1),
        )
    }
}

/// As a data folder names them.
fn sorted_classes(names: &[String]) -> Vec<String> {
    let names = names.iter().filter_map(|name| class_of(name));
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn listed(names: &[&str]) -> String {
    const SHOWN: usize = 8;
    match names.len() {
        0 => "a new site".into(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}
