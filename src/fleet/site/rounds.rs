//! A site's way through a run: ticket, model, round, update, and again.

use std::time::Instant;

use super::diary::Diary;
use super::uplink::Uplink;
use crate::diagnose::TrainedModel;
use crate::error::{Error, Result};
use crate::federation::{LocalSites, Phase};
use crate::files;
use crate::fleet::difference::{self, Header};
use crate::fleet::protocol::{Fate, Id, Offer, Published, Stage, Ticket};
use crate::kernels::Weights;
use crate::run::{CHECKPOINT_EVERY, FleetData, Job, Outcome};
use crate::watcher::{Event, Watcher};

/// In a row, before the site gives up.
const MOST_REFUSALS: usize = 3;

pub struct Rounds<'a> {
    job: &'a Job<'a>,
    offer: Offer,
    uplink: Uplink<'a>,
    diary: Diary<'a>,
    /// As last heard.
    stage: &'a dyn Fn() -> Stage,
    refusals: usize,
    spread: Option<f32>,
}

impl<'a> Rounds<'a> {
    pub fn new(
        job: &'a Job,
        data: &FleetData,
        uplink: Uplink<'a>,
        diary: Diary<'a>,
        stage: &'a dyn Fn() -> Stage,
    ) -> Self {
        Self { job, offer: Offer::of(data), uplink, diary, stage, refusals: 0, spread: None }
    }

    pub fn until_the_end(mut self, mut data: FleetData) -> Result<Outcome> {
        self.job.watcher.begin("waiting", 0);
        if let Some((update, file)) = self.diary.held()? {
            self.settle(&update, &file, false)?;
        }
        let model = loop {
            let (ticket, classes) = self.uplink.next_ticket(&self.offer)?;
            adopt_classes(&mut data, classes)?;
            match ticket {
                Some(ticket) => self.phase(&data, ticket)?,
                None => match self.final_model(&data)? {
                    Some(model) => break model,
                    None => return Err(self.gone()),
                },
            }
        };
        let outcome = self.job.conclude(&data, model, self.spread)?;
        self.diary.close().map(|()| outcome)
    }

    /// Why the coordinator withholds a model that it should have.
    fn gone(&mut self) -> Error {
        let hint = "check the coordinator's run folder, and join again";
        let lost = Error::invalid("the coordinator has lost a model that this site needs", hint);
        self.uplink.next_ticket(&self.offer).err().unwrap_or(lost)
    }

    /// Whether the model is now in the diary.
    fn download(&mut self, model: Published) -> Result<bool> {
        let path = self.diary.download(model);
        if matches!(model, Published::Start(_)) && path.exists() {
            return Ok(true);
        }
        let file = self.uplink.fetch(model)?;
        Ok(file.map(|file| files::replace(&path, &file)).transpose()?.is_some())
    }

    fn weights(&mut self, model: Published) -> Result<Option<Weights>> {
        let read = self.download(model)?.then(|| crate::weights::read(&self.diary.download(model)));
        read.transpose()
    }

    /// The model that a ticket names, or nothing if its phase has ended since.
    fn base(&mut self, ticket: &Ticket) -> Result<Option<Weights>> {
        let base = self.weights(ticket.model())?;
        if base.is_none() && self.uplink.next_ticket(&self.offer)?.0.as_ref() == Some(ticket) {
            return Err(self.gone());
        }
        Ok(base)
    }

    fn check_pretraining(&mut self, data: &FleetData, start: &Weights) -> Result<()> {
        if self.job.settings.pretrain.rounds > 0 {
            self.spread = self.job.measure_spread(data, start)?;
            self.job.warn_if_collapsed(self.spread);
        }
        Ok(())
    }

    /// Trains for as long as the tickets are of the first one's phase.
    fn phase(&mut self, data: &FleetData, ticket: Ticket) -> Result<()> {
        let (job, phase) = (self.job, ticket.phase);
        let (schedule, mut start) = (phase.schedule(job.settings), Weights::default());
        if schedule.frozen {
            start = self.weights(Published::Start(phase))?.ok_or_else(|| self.gone())?;
        }
        let Some(base) = self.base(&ticket)? else { return Ok(()) };
        start.insert_all("", base.clone());
        let mut features = None;
        if phase == Phase::Downstream {
            self.check_pretraining(data, &start)?;
            features = job.cache_features(data, &start)?;
        }
        let mut local = job.local_sites(phase, data, features.as_ref(), &start)?;
        self.diary.restore_optimiser(&mut local)?;
        (self.job.watcher.tell)(Event::Stage {
            name: phase.name(),
            done: ticket.base,
            total: schedule.rounds,
        });
        let result = self.train(&mut local, &data.classes, ticket, base);
        if let Err(Error::Stopped) = result {
            self.diary.save_optimiser(&local)?;
        }
        result
    }

    fn train(
        &mut self,
        local: &mut LocalSites,
        classes: &[String],
        mut ticket: Ticket,
        mut base: Weights,
    ) -> Result<()> {
        let (phase, watcher, stage, mut saved) =
            (local.phase, self.job.watcher, self.stage, Instant::now());
        let too_late = || (watcher.should_stop)() || stage() > phase.into();
        loop {
            local.set(&local.sites[0].state.weights, &base)?;
            local.sites[0].progress.base = ticket.base;
            let steps_before = local.sites[0].progress.steps;
            let loss = match local.train(0, Watcher { should_stop: &too_late, ..watcher }) {
                Err(Error::Stopped) => return watcher.go_on(),
                result => result?,
            };
            let trained = local.named(&local.sites[0].state.weights)?;
            if let Some(name) = trained.first_not_finite() {
                return Err(Error::Diverged(name.into()));
            }
            let (run, steps) =
                (self.diary.notes.run.clone(), local.sites[0].progress.steps - steps_before);
            let header =
                Header { run, ticket: ticket.clone(), classes: classes.into(), steps, loss };
            let file = difference::encode(&header, &base, &trained);
            self.diary.hold(phase, &ticket.id, &file)?;
            self.uplink.upload(&ticket.id, &file, &[])?;
            if saved.elapsed() >= CHECKPOINT_EVERY {
                self.diary.save_optimiser(local)?;
                saved = Instant::now();
            }
            self.settle(&ticket.id, &file, true)?;

            let (next, _) = self.uplink.next_ticket(&self.offer)?;
            let Some(next) = next.filter(|next| next.phase == phase) else { return Ok(()) };
            (self.job.watcher.tell)(Event::Advance {
                steps: next.base.saturating_sub(ticket.base),
                loss: Some(loss),
            });
            let Some(weights) = self.base(&next)? else { return Ok(()) };
            (ticket, base) = (next, weights);
        }
    }

    fn settle(&mut self, update: &Id, file: &[u8], uploaded: bool) -> Result<()> {
        let fate = self.uplink.settle(&self.offer, update, file, uploaded)?;
        self.diary.release(&fate)?;
        match fate {
            Fate::Included(_) => self.refusals = 0,
            Fate::Late => {
                self.job.watcher.note("the phase ended before this site's last update arrived")
            }
            Fate::Refused(cause) => {
                let cause = format!("the coordinator refused an update: {cause}");
                self.refusals += 1;
                if self.refusals == MOST_REFUSALS {
                    return Err(Error::invalid(cause, "try fewer --epochs, or another --device"));
                }
                self.job.watcher.warn(cause);
            }
        }
        Ok(())
    }

    /// Step 4 ends here: with the global model, or with one that the site trains alone.
    fn final_model(&mut self, data: &FleetData) -> Result<Option<TrainedModel>> {
        self.job.watcher.begin("fetching", 0);
        if self.job.settings.downstream.federated {
            let path = self.diary.download(Published::Final);
            return self.download(Published::Final)?.then(|| TrainedModel::load(&path)).transpose();
        }
        let Some(start) = self.weights(Published::Start(Phase::Downstream))? else {
            return Ok(None);
        };
        self.check_pretraining(data, &start)?;
        self.job.train_alone(data, start, self.diary.notes.included.clone()).map(Some)
    }
}

/// Numbers a site's labels as the whole run does.
fn adopt_classes(data: &mut FleetData, classes: Vec<String>) -> Result<()> {
    for class in data.sites.values_mut().flatten().filter_map(|example| example.class.as_mut()) {
        let name = &data.classes[*class];
        *class = classes.iter().position(|known| known == name).ok_or_else(|| {
            Error::invalid(
                format!("the run has no class {name:?}"),
                "serve a new run with --classes",
            )
        })?;
    }
    data.classes = classes;
    Ok(())
}
