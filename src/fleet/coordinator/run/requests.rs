//! The coordinator's answers to sites.

use std::time::Instant;

use super::Run;
use crate::error::Result;
use crate::federation::Phase;
use crate::files;
use crate::fleet::coordinator::state::now;
use crate::fleet::protocol::*;
use crate::weights::is_whole;

impl Run<'_> {
    /// The outer error is the coordinator's own.
    pub fn answer(&mut self, site: &Id, payload: &[u8]) -> Result<Answer> {
        let Some(name) = self.contact(site) else {
            let hint = "get a new bundle with `ssafl fleet add`";
            return Ok(Err(Refusal::new("this site's certificate is revoked", hint)));
        };
        let answer = match self.parse(payload) {
            Err(refusal) => Err(refusal),
            Ok(Ask::Settings) => {
                let mut settings = self.options.settings.clone();
                settings.sites.retain(|other, _| *other == name);
                // A path on this machine is none of a site's business.
                settings.weights = "fleet".into();
                Ok(Reply::Settings { run: self.state.run.clone(), toml: settings.to_toml() })
            }
            Ok(Ask::Stage) => Ok(Reply::Stage(self.state.stage)),
            Ok(Ask::SignOff) => {
                self.state.member(site).has_model = self.state.stage == Stage::Finished;
                self.commit().map(|()| Ok(Reply::Stage(self.state.stage)))?
            }
            Ok(Ask::Turn { process, .. }) if !self.presence.admits(site, &process) => {
                Err(Refusal::new(
                    format!("the bundle of site {name:?} is in use by two processes at once"),
                    "give each site a bundle of its own; `ssafl fleet add` makes one",
                ))
            }
            Ok(Ask::Turn { holding: Some(update), .. }) => {
                Ok(Reply::Turn(self.trace(site, &update)))
            }
            Ok(Ask::Turn { offer, process, .. }) => {
                self.turn(site, *offer, process)?.map(Reply::Turn)
            }
        };
        if let Err(refusal) = &answer {
            self.note_refusal(site, &refusal.cause);
        }
        Ok(answer)
    }

    /// Notes a sign of life. Returns the site's name, unless it is revoked.
    pub(super) fn contact(&mut self, site: &Id) -> Option<String> {
        let name = self.fleet.sites.get(site)?.clone();
        self.state.member(site).last_contact = Some(now());
        Some(name)
    }

    /// Says each cause once, so that a site cannot fill the log by repeating itself.
    pub(super) fn note_refusal(&mut self, site: &Id, cause: &str) {
        let member = self.state.member(site);
        member.refused += 1;
        if member.last_refusal.replace(cause.into()).as_deref() != Some(cause) {
            let name = &self.fleet.sites[site];
            self.options.watcher.warn(format!("refused a message of site {name:?}: {cause}"));
        }
    }

    fn parse(&self, payload: &[u8]) -> Result<Ask, Refusal> {
        let hint = "run the same release of ssafl on both machines";
        let malformed = |_| {
            Refusal::new(
                format!("the request does not follow version {PROTOCOL} of the protocol"),
                hint,
            )
        };
        let (release, own) =
            (serde_json::from_slice::<Release>(payload).map_err(malformed)?, Release::own());
        if release != own {
            let cause =
                format!("the site runs another release, {release}, than the coordinator's {own}");
            return Err(Refusal::new(cause, hint));
        }
        let request = serde_json::from_slice::<Request>(payload).map_err(malformed)?;
        match (&request.run, &request.ask) {
            (None, Ask::Settings) => Ok(request.ask),
            (Some(run), _) if *run == self.state.run => Ok(request.ask),
            _ => Err(Refusal::new(
                "the site's folder holds another run than the one that is being served",
                "join with a new folder, or replace this one's run with `Start::Overwrite`",
            )),
        }
    }

    fn trace(&mut self, site: &Id, update: &Id) -> Turn {
        let member = self.state.member(site);
        match member.receipt_of(update) {
            Some(receipt) => Turn::Closed(receipt.clone()),
            None if member.open_ticket(update).is_some() => {
                Turn::Incomplete(self.inbox.received(update))
            }
            None => Turn::Closed(Receipt::Refused(
                "its ticket was replaced; is this bundle in use on two machines?".into(),
            )),
        }
    }

    fn turn(&mut self, site: &Id, offer: Offer, process: Id) -> Result<Result<Turn, Refusal>> {
        let (labelled, own, quiet) =
            (!offer.classes.is_empty(), offer.classes.clone(), offer.quiet);
        if let Err(refusal) = self.state.admit(offer, self.options.settings) {
            return Ok(Err(refusal));
        }
        self.state.member(site).quiet = quiet;
        if self.state.member(site).labelled.replace(labelled).is_none() {
            self.options.watcher.note(format!("site {:?} has joined", self.fleet.sites[site]));
            self.latest_ready = Instant::now();
            self.commit()?;
        }
        // Until all are there, another site may bring the harmless class.
        if self.state.stage == Stage::Gathering
            && self.awaited().is_empty()
            && let Err(refusal) = self.state.check_harmless(&own)
        {
            return Ok(Err(refusal));
        }
        let classes = self.state.model_classes();
        Ok(Ok(match self.state.stage.phase() {
            None if self.state.stage == Stage::Finished => {
                self.mend_the_final_model()?;
                Turn::Finished { classes }
            }
            None if self.state.stage == Stage::Gathering => Turn::Wait("the run to begin".into()),
            None if self.state.member(site).has_summed => {
                Turn::Wait("the other sites' sums".into())
            }
            None => Turn::Sum { ticket: self.ticket(site, process, Phase::Downstream)?, classes },
            Some(phase) if !self.state.member(site).trains_in(phase) => {
                Turn::Wait("the sites with labels to finish the model".into())
            }
            Some(_) if self.must_wait(site) => Turn::Wait("a slower site's first update".into()),
            Some(phase) => Turn::Train { ticket: self.ticket(site, process, phase)?, classes },
        }))
    }

    /// From the run's own copy, if that is whole.
    fn mend_the_final_model(&self) -> Result<()> {
        let (served, own) = (self.store.model(Published::Final), self.options.folder.model_file());
        if is_whole(&served) || !is_whole(&own) {
            return Ok(());
        }
        self.options.watcher.warn(format!("{} is damaged; writing it again", served.display()));
        files::replace(&served, &files::read(&own)?)
    }

    fn must_wait(&self, site: &Id) -> bool {
        let member = &self.state.members[site];
        member.weight > 0.0 && member.ticket.is_none() && self.holds_back()
    }

    /// The ticket that this process holds, or a new one. Its version is whole on disk.
    fn ticket(&mut self, site: &Id, process: Id, phase: Phase) -> Result<Ticket> {
        let is_whole =
            |ticket: &Ticket| self.server.is_none() || is_whole(&self.store.model(ticket.model()));
        if let Some((ticket, holder)) = &self.state.members[site].ticket
            && *holder == process
            && is_whole(ticket)
        {
            return Ok(ticket.clone());
        }
        let ticket = Ticket { id: Id::random(), phase, base: self.version() };
        if let Some(server) = self.server.as_ref().filter(|_| !is_whole(&ticket)) {
            let path = self.store.model(ticket.model());
            self.options.watcher.warn(format!("{} is damaged; writing it again", path.display()));
            self.store.publish(ticket.model(), &server.weights()?)?;
        }
        self.state.member(site).ticket = Some((ticket.clone(), process));
        self.commit().map(|()| ticket)
    }
}
