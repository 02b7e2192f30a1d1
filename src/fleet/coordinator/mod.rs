//! The coordinator: the paper's server, with JetStream as its queue.

mod desk;
mod global;
mod inbox;
mod ledger;
mod queue;
mod replay;
mod run;
mod server;
mod status;
mod store;

use std::path::Path;
use std::time::{Duration, Instant};

use desk::{Desk, Incoming};
pub use ledger::Record;
pub use replay::replay;
use run::Run;
use server::LocalServer;
pub use status::{SiteStatus, Status};

use super::disk;
use super::protocol::Stage;
use super::setup::Fleet;
use super::waiting::{PAUSE_BEFORE_RETRY, Reminder};
use crate::error::{Error, Result};
use crate::run::{RunFolder, Settings, Start};
use crate::watcher::Watcher;

const CHORES_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Coordinator<'a> {
    /// The fleet's folder.
    pub fleet: &'a Path,
    /// Servers that run already. Without any, it starts the fleet's one, or dials its cluster.
    pub servers: &'a [String],
    pub settings: &'a Settings,
    /// Without any, those of the sites that are there when the run begins.
    pub classes: &'a [String],
    pub folder: &'a RunFolder,
    pub start: Start,
    pub keep_updates: bool,
    /// How long after the latest site became ready the run begins without the rest.
    pub wait: Duration,
    /// How long after the end it waits for sites that lack the final model.
    pub linger: Duration,
    pub watcher: Watcher<'a>,
}

impl Coordinator<'_> {
    /// Whether `folder` holds a coordinator's run that can be resumed.
    pub fn began_in(folder: &RunFolder) -> bool {
        store::Store::new(folder).ledger().exists()
    }

    pub fn serve(self) -> Result<()> {
        let fleet = Fleet::open(self.fleet)?;
        let _locks = [disk::lock(self.fleet, "serve")?, disk::lock(self.folder.path(), "run")?];
        // Mixing takes less time than handing it to other threads does on a busy machine.
        let _only_this_thread =
            rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
        let own_server = self.servers.is_empty() && fleet.hosts.len() == 1;
        let mut server = own_server.then(|| LocalServer::start(&fleet)).transpose()?;
        let bundle = fleet.coordinator_bundle().dialling(self.servers);
        let settings = &self.settings.for_sites(fleet.sites.len());
        let mut run = Run::open(Coordinator { settings, ..self }, fleet)?;
        let mut desk = Desk::open(bundle, run.store.clone(), run.ledger.run.clone());
        desk.admit(&run.fleet);
        let result = self.attend(&mut run, &mut desk, &mut server);
        let noted = run.status().stopped().save(self.fleet);
        // The last answers are still on their way.
        std::thread::sleep(PAUSE_BEFORE_RETRY);
        result.and(noted)
    }

    fn follow_roster(
        self,
        run: &mut Run,
        desk: &Desk,
        server: &mut Option<LocalServer>,
    ) -> Result<()> {
        let fleet = Fleet::open(self.fleet)?;
        if fleet == run.fleet {
            return Ok(());
        }
        desk.admit(&fleet);
        self.watcher.note(format!("the fleet has {} sites now", fleet.sites.len()));
        run.fleet = fleet;
        // On 2.9, one reload does not bring a new account to life.
        server.as_mut().map_or(Ok(()), LocalServer::restart)
    }

    fn attend(
        self,
        run: &mut Run,
        desk: &mut Desk,
        server: &mut Option<LocalServer>,
    ) -> Result<()> {
        let (mut chores, mut ended) = (Instant::now(), None);
        let (mut outage, mut idle, mut progress) = (None, Reminder::new(), run.progress());
        run.status().save(self.fleet)?;
        loop {
            let finished = run.ledger.stage == Stage::Finished;
            if (self.watcher.should_stop)() {
                return if finished { Ok(()) } else { Err(Error::Stopped) };
            }
            match desk.next() {
                Some(Incoming::Request { site, payload, reply }) => {
                    // It may have been added a moment ago.
                    if !run.fleet.sites.contains_key(&site) {
                        self.follow_roster(run, desk, server)?;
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
                        .warn(format!("cannot use the NATS server, and trying on: {cause}"));
                }
                Some(Incoming::Connected) => outage = None,
                Some(Incoming::Refused(error)) => return Err(error),
                Some(Incoming::Outage(_)) | None => {}
            }
            if chores.elapsed() < CHORES_EVERY {
                continue;
            }
            chores = Instant::now();
            self.follow_roster(run, desk, server)?;
            server.as_mut().map(|server| server.keep_alive(self.watcher)).transpose()?;
            run.begin_if_gathered()?;
            run.status().save(self.fleet)?;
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
