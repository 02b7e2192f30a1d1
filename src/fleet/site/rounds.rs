//! A site's way through a run: ticket, model, round, update, and again.

use std::time::Instant;

use super::state::SiteState;
use super::uplink::{Task, Uplink};
use crate::diagnose::TrainedModel;
use crate::error::{Error, Result};
use crate::federation::{Phase, Sites};
use crate::files;
use crate::fleet::difference::{self, Header};
use crate::fleet::protocol::{Id, Offer, Published, Receipt, Stage, Ticket};
use crate::kernels::Weights;
use crate::run::{CHECKPOINT_EVERY, Checkpoint, Job, Outcome};
use crate::watcher::{Event, Watcher};
use crate::weights::is_whole;

/// In a row, before the site gives up.
const MOST_REFUSALS: usize = 3;

pub struct Rounds<'a> {
    watcher: Watcher<'a>,
    offer: Offer,
    uplink: Uplink<'a>,
    state: SiteState<'a>,
    /// As last heard.
    stage: &'a dyn Fn() -> Stage,
    refusals: usize,
}

impl<'a> Rounds<'a> {
    pub fn new(
        offer: Offer,
        uplink: Uplink<'a>,
        state: SiteState<'a>,
        stage: &'a dyn Fn() -> Stage,
        watcher: Watcher<'a>,
    ) -> Self {
        Self { watcher, offer, uplink, state, stage, refusals: 0 }
    }

    /// Delivers any update that an earlier process left. Returns the run's classes.
    pub fn wait_for_the_run(&mut self) -> Result<Vec<String>> {
        self.watcher.begin("waiting", 0);
        if let Some((update, file)) = self.state.held(self.watcher) {
            self.await_receipt(&update, &file, false)?;
        }
        Ok(self.uplink.next_ticket(&self.offer)?.1)
    }

    pub fn until_the_end(&mut self, job: Job) -> Result<Outcome> {
        loop {
            match self.uplink.next_task(&self.offer)?.0 {
                Task::Train(ticket) => self.phase(job, ticket)?,
                Task::Sum(id) => self.give_sums(job, id)?,
                Task::FetchTheModel => break,
            }
        }
        let mut model = self.final_model(job)?.ok_or_else(|| self.gone())?;
        // Its own model has no calibration yet; nor has that of a run which 0.1.0 finished.
        let outcome = if model.description.calibrations.is_empty() {
            job.conclude(model, true)?
        } else {
            know_own_files(&mut model, job);
            job.store_and_score(model, true)?
        };
        self.state.close().map(|()| outcome)
    }

    /// They are not kept on disk: after a crash, the site sums again.
    fn give_sums(&mut self, job: Job, id: Id) -> Result<()> {
        let Some(mut model) = self.model(Published::Trained)? else {
            let asked_again = self.uplink.next_task(&self.offer)?.0 == Task::Sum(id);
            return if asked_again { Err(self.gone()) } else { Ok(()) };
        };
        know_own_files(&mut model, job);
        let sums = job.calibrator(&job.outvoted_sites()).sums(&model, None)?;
        let file = sums.into_file(job.settings.verdict);
        job.watcher.begin("waiting", 0);
        self.uplink.upload(&id, &file, &[])?;
        self.await_receipt(&id, &file, true)
    }

    /// Why the coordinator withholds a model that it should have.
    fn gone(&mut self) -> Error {
        let hint = "check the coordinator's run folder, and join again";
        let lost = Error::invalid(
            "a model that this site needs is lost or damaged at the coordinator",
            hint,
        );
        self.uplink.next_ticket(&self.offer).err().unwrap_or(lost)
    }

    /// Whether the model is now on disk, and whole.
    fn download(&mut self, model: Published) -> Result<bool> {
        let path = self.state.download(model);
        if matches!(model, Published::Start(_)) && is_whole(&path) {
            return Ok(true);
        }
        let file = self.uplink.fetch(model)?;
        Ok(file.map(|file| files::replace(&path, &file)).transpose()?.is_some() && is_whole(&path))
    }

    fn model(&mut self, model: Published) -> Result<Option<TrainedModel>> {
        self.download(model)?.then(|| TrainedModel::load(&self.state.download(model))).transpose()
    }

    fn weights(&mut self, model: Published) -> Result<Option<Weights>> {
        let read = self.download(model)?.then(|| crate::weights::read(&self.state.download(model)));
        read.transpose()
    }

    /// The model that a ticket names, or nothing if the ticket has been closed since.
    fn base(&mut self, ticket: &Ticket) -> Result<Option<Weights>> {
        let base = self.weights(ticket.model())?;
        if base.is_none() && self.uplink.next_ticket(&self.offer)?.0.as_ref() == Some(ticket) {
            return Err(self.gone());
        }
        Ok(base)
    }

    /// Trains for as long as the tickets are of the first one's phase.
    fn phase(&mut self, job: Job, ticket: Ticket) -> Result<()> {
        let phase = ticket.phase;
        let (schedule, mut start) = (phase.schedule(job.settings), Weights::default());
        if schedule.frozen {
            start = self.weights(Published::Start(phase))?.ok_or_else(|| self.gone())?;
        }
        let Some(base) = self.base(&ticket)? else { return Ok(()) };
        start.insert_all("", base.clone());
        let mut site = job.sites(phase, &start)?;
        self.state.restore_optimiser(&mut site, job.watcher)?;
        (job.watcher.tell)(Event::Stage {
            name: phase.name(),
            done: ticket.base,
            total: schedule.rounds,
        });
        let result = self.train(job, &mut site, ticket, base);
        if let Err(Error::Stopped) = result {
            self.state.save_optimiser(&site)?;
        }
        result
    }

    fn train(
        &mut self,
        job: Job,
        site: &mut Sites,
        mut ticket: Ticket,
        mut base: Weights,
    ) -> Result<()> {
        let (phase, watcher, stage, mut saved) =
            (site.phase, job.watcher, self.stage, Instant::now());
        let too_late = || (watcher.should_stop)() || stage() > phase.into();
        loop {
            site.receive(0, ticket.base, &base)?;
            let steps_before = site.all[0].progress.steps;
            let loss = match site.train(0, Watcher { should_stop: &too_late, ..watcher }) {
                Err(Error::Stopped) => return watcher.go_on(),
                result => result?,
            };

            let (run, steps) =
                (self.state.record.run.clone(), site.all[0].progress.steps - steps_before);
            let header = Header {
                run,
                ticket: ticket.clone(),
                classes: job.data.classes.clone(),
                steps,
                loss,
                outvoted: site.all[0].is_outvoted(),
            };
            let file = difference::encode(&header, &base, &site.weights(0)?);
            self.state.hold(phase, &ticket.id, &file)?;
            self.uplink.upload(&ticket.id, &file, &[])?;
            if saved.elapsed() >= CHECKPOINT_EVERY {
                self.state.save_optimiser(site)?;
                saved = Instant::now();
            }
            self.await_receipt(&ticket.id, &file, true)?;

            let (next, _) = self.uplink.next_ticket(&self.offer)?;
            let Some(next) = next.filter(|next| next.phase == phase) else { return Ok(()) };
            (job.watcher.tell)(Event::Advance {
                steps: next.base.saturating_sub(ticket.base),
                loss: Some(loss),
            });
            let Some(weights) = self.base(&next)? else { return Ok(()) };
            (ticket, base) = (next, weights);
        }
    }

    fn await_receipt(&mut self, update: &Id, file: &[u8], uploaded: bool) -> Result<()> {
        let receipt = self.uplink.await_receipt(&self.offer, update, file, uploaded)?;
        self.state.release(&receipt)?;
        match receipt {
            Receipt::Included(_) | Receipt::Summed => self.refusals = 0,
            Receipt::Late => self.watcher.note("this site's last update came too late to count"),
            Receipt::Refused(cause) => {
                let cause = format!("the coordinator refused an update: {cause}");
                self.refusals += 1;
                if self.refusals == MOST_REFUSALS {
                    return Err(Error::invalid(
                        cause,
                        "give this site less work in a round, or use another device",
                    ));
                }
                self.watcher.warn(cause);
            }
        }
        Ok(())
    }

    /// Step 4 ends here: with the global model, or with one that the site trains alone.
    fn final_model(&mut self, job: Job) -> Result<Option<TrainedModel>> {
        job.watcher.begin("fetching", 0);
        if job.settings.downstream.federated {
            return self.model(Published::Final);
        }
        let Some(start) = self.weights(Published::Start(Phase::Downstream))? else {
            return Ok(None);
        };
        let checkpoint = match job.folder.checkpoint().exists() {
            true => Checkpoint::load(job.folder, job.settings)?,
            false => Checkpoint {
                updates: self.state.record.included.clone(),
                ..job.checkpoint_before(Phase::Downstream, start)
            },
        };
        job.simulate(checkpoint, false).map(Some)
    }
}

/// How its files are read is all that a site adds to the fleet's model.
fn know_own_files(model: &mut TrainedModel, job: Job) {
    let encoding = &mut model.description.encoding;
    *encoding = job.data.encoding.clone().with_scales_of(encoding);
}
