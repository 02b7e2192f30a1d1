//! The coordinator's main loop.

use std::time::{Duration, Instant};

use super::endpoint::{Endpoint, Incoming};
use super::nats_server::LocalServer;
use super::options::Coordinator;
use super::run::Run;
use super::{queue, store};
use crate::error::{Error, Result};
use crate::files;
use crate::fleet::protocol::Stage;
use crate::fleet::setup::Fleet;
use crate::fleet::waiting::{PAUSE_BEFORE_RETRY, Reminder};
use crate::lock::Lock;
use crate::run::RunFolder;

const UPKEEP_EVERY: Duration = Duration::from_secs(1);

impl Coordinator<'_> {
    /// Whether `folder` holds a coordinator's run that can be resumed.
    pub fn began_in(folder: &RunFolder) -> bool {
        store::Store::new(folder).state().exists()
    }

    pub fn serve(self) -> Result<()> {
        let fleet = Fleet::open(self.fleet)?;
        let _locks = [Lock::take(self.fleet, "serve")?, self.folder.lock()?];
        // `fleet add` writes there too.
        if let Ok(_roster) = Lock::take(self.fleet, "roster") {
            files::remove_temporaries(self.fleet);
        }
        // Mixing takes less time than handing it to other threads does on a busy machine.
        let _only_this_thread =
            rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
        let own_server = self.servers.is_empty() && fleet.hosts.len() == 1;
        let mut server = own_server.then(|| LocalServer::start(&fleet)).transpose()?;
        let bundle = fleet.coordinator_bundle().dialling(self.servers);
        let settings = &self.settings.for_sites(fleet.sites.len());
        let mut run = Run::open(Coordinator { settings, ..self }, fleet)?;
        let mut endpoint = Endpoint::open(bundle, run.store.clone(), run.state.run.clone());
        endpoint.admit(&run.fleet);
        let result = self.handle_messages(&mut run, &mut endpoint, &mut server);
        let noted = run.status().stopped().save(self.fleet);
        // The last answers are still on their way.
        std::thread::sleep(PAUSE_BEFORE_RETRY);
        result.and(noted)
    }

    fn follow_roster(
        self,
        run: &mut Run,
        endpoint: &Endpoint,
        server: &mut Option<LocalServer>,
    ) -> Result<()> {
        let fleet = Fleet::open(self.fleet)?;
        if fleet == run.fleet {
            return Ok(());
        }
        endpoint.admit(&fleet);
        self.watcher.note(format!("the fleet has {} sites now", fleet.sites.len()));
        run.fleet = fleet;
        // On 2.9, one reload does not bring a new account to life.
        server.as_mut().map_or(Ok(()), LocalServer::restart)
    }

    fn handle_messages(
        self,
        run: &mut Run,
        endpoint: &mut Endpoint,
        server: &mut Option<LocalServer>,
    ) -> Result<()> {
        let (mut upkeep, mut ended, mut unwritten) = (Instant::now(), None, Reminder::new());
        let (mut outage, mut idle, mut progress) = (None, Reminder::new(), run.progress());
        let mut unreachable: Option<Instant> = None;
        run.status().save(self.fleet)?;
        loop {
            let finished = run.state.stage == Stage::Finished;
            if (self.watcher.should_stop)() {
                return if finished { Ok(()) } else { Err(Error::Stopped) };
            }
            let incoming = endpoint.next();
            match &incoming {
                Some(Incoming::Outage(_)) => unreachable = unreachable.or(Some(Instant::now())),
                Some(_) if unreachable.take().is_some() => run.presence.listen_anew(),
                _ => {}
            }
            match incoming {
                Some(Incoming::Request { site, payload, reply }) => {
                    // It may have been added a moment ago.
                    if !run.fleet.sites.contains_key(&site) {
                        self.follow_roster(run, endpoint, server)?;
                    }
                    reply.send(&run.timed(|run| run.answer(&site, &payload))?);
                }
                Some(Incoming::Chunk { site, message }) => {
                    run.timed(|run| {
                        run.receive(&site, message.headers.as_ref(), &message.payload)
                    })?;
                    queue::acknowledge(message);
                }
                Some(Incoming::Outage(cause))
                    if outage.get_or_insert_with(Reminder::new).is_due() =>
                {
                    self.watcher
                        .warn(format!("cannot use the NATS server, and will keep trying: {cause}"));
                }
                Some(Incoming::Connected) => outage = None,
                Some(Incoming::Refused(error)) => return Err(error),
                Some(Incoming::Outage(_)) | None => {}
            }
            if upkeep.elapsed() < UPKEEP_EVERY {
                continue;
            }
            upkeep = Instant::now();
            self.follow_roster(run, endpoint, server)?;
            server
                .as_mut()
                .map(|server| server.keep_alive(unreachable, self.watcher))
                .transpose()?;
            run.begin_if_gathered()?;
            if unreachable.is_none() {
                run.finish_if_summed()?;
            }
            // A viewer that locks the file must not end the run.
            if let Err(error) = run.status().save(self.fleet)
                && unwritten.is_due()
            {
                self.watcher.warn(error.to_string());
            }
            if finished
                && (run.awaited().is_empty()
                    || ended.get_or_insert_with(Instant::now).elapsed() >= self.linger)
            {
                return Ok(());
            }
            if std::mem::replace(&mut progress, run.progress()) != progress {
                idle = Reminder::new();
            } else if idle.is_due() {
                self.watcher.note(format!("waiting for {}", run.waiting_for()));
            }
        }
    }
}
