//! A site's side of the protocol. It only dials out, one message at a time, and outlasts any outage.

use std::pin::pin;
use std::time::{Duration, Instant};

use async_nats::jetstream::response::Response;
use async_nats::{HeaderMap, Message, RequestErrorKind};
use serde::de::IgnoredAny;
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::fleet::connection::{Connection, Failure, runtime};
use crate::fleet::protocol::*;
use crate::fleet::setup::Bundle;
use crate::fleet::waiting::{PAUSE_BEFORE_RETRY, POLLS, Reminder, STOP_CHECK_EVERY, Wait};
use crate::run::Settings;
use crate::watcher::Watcher;

/// For one answer. It doubles when missed, so a slow link finds its own.
const DEADLINES: [Duration; 2] = [Duration::from_secs(4), Duration::from_secs(240)];
/// Before chunks that the queue took but the coordinator lacks are sent again; it doubles.
const RESEND_AFTER: Duration = Duration::from_secs(15);
/// A server takes a moment to learn of a site that was just added.
const GRACE_FOR_REFUSALS: Duration = Duration::from_secs(4);

/// A site's link to its coordinator. Every call waits through outages, until its watcher stops it.
pub struct Uplink<'a> {
    bundle: &'a Bundle,
    watcher: Watcher<'a>,
    /// Known once the coordinator has sent the settings.
    pub run: Option<Id>,
    process: Id,
    connection: Option<Connection>,
    /// For each service.
    deadlines: [Duration; 3],
}

/// What the coordinator wants of a site next.
#[derive(PartialEq)]
pub(super) enum Task {
    Train(Ticket),
    /// Its sums, under this id.
    Sum(Id),
    FetchTheModel,
}

fn unexpected() -> Error {
    Error::invalid(
        "the coordinator's answer cannot be understood",
        "run the same release of ssafl on both machines",
    )
}

impl<'a> Uplink<'a> {
    /// It connects when it is first used.
    pub fn new(bundle: &'a Bundle, run: Option<Id>, watcher: Watcher<'a>) -> Self {
        let (process, deadlines) = (Id::random(), [DEADLINES[0]; 3]);
        Self { bundle, watcher, run, process, connection: None, deadlines }
    }

    pub(super) fn ask(&mut self, ask: Ask) -> Result<Reply> {
        let request =
            serde_json::json!(Request { release: Release::own(), run: self.run.clone(), ask });
        let answer =
            self.request(Service::Ask, HeaderMap::new(), request.to_string().as_bytes())?;
        Ok(serde_json::from_slice::<Answer>(&answer.payload).map_err(|_| unexpected())??)
    }

    /// The run's id and settings. From then on, every request names this run.
    pub fn settings(&mut self) -> Result<(Id, Settings)> {
        let Reply::Settings { run, toml } = self.ask(Ask::Settings)? else {
            return Err(unexpected());
        };
        Ok((self.run.insert(run).clone(), Settings::from_toml(&toml)?))
    }

    fn turn(&mut self, offer: &Offer, holding: Option<&Id>) -> Result<Turn> {
        let (offer, process) = (offer.clone(), self.process.clone());
        match self.ask(Ask::Turn { offer: offer.into(), process, holding: holding.cloned() })? {
            Reply::Turn(turn) => Ok(turn),
            _ => Err(unexpected()),
        }
    }

    /// Waits for a ticket, or for the end of training. Returns the run's classes with it.
    pub fn next_ticket(&mut self, offer: &Offer) -> Result<(Option<Ticket>, Vec<String>)> {
        Ok(match self.next_task(offer)? {
            (Task::Train(ticket), classes) => (Some(ticket), classes),
            (_, classes) => (None, classes),
        })
    }

    pub(super) fn next_task(&mut self, offer: &Offer) -> Result<(Task, Vec<String>)> {
        let mut wait = Wait::new();
        loop {
            match self.turn(offer, None)? {
                Turn::Train { ticket, classes } => return Ok((Task::Train(ticket), classes)),
                Turn::Sum { ticket, classes } => return Ok((Task::Sum(ticket.id), classes)),
                Turn::Finished { classes } => return Ok((Task::FetchTheModel, classes)),
                Turn::Wait(reason) => wait.pause_for(&reason, self.watcher)?,
                _ => return Err(unexpected()),
            }
        }
    }

    /// A model's file, or nothing if the coordinator no longer has it for this site.
    pub fn fetch(&mut self, model: Published) -> Result<Option<Vec<u8>>> {
        let (run, mut file) = (self.run.clone().ok_or_else(unexpected)?, Vec::new());
        for index in 0..MOST_CHUNKS {
            let request = serde_json::json!(Fetch { run: run.clone(), model, index }).to_string();
            let chunk = self.request(Service::Fetch, HeaderMap::new(), request.as_bytes())?;
            let count = chunk.headers.as_ref().and_then(|headers| headers.get(COUNT_HEADER));
            let Some(count) = count else { return Ok(None) };
            file.extend_from_slice(&chunk.payload);
            if count.as_str().parse() == Ok(index + 1) {
                return Ok(Some(file));
            }
        }
        Err(unexpected())
    }

    /// Puts an update's chunks in the queue, except those that were `received`.
    pub fn upload(&mut self, update: &Id, file: &[u8], received: &[usize]) -> Result<()> {
        let (count, digest) = (file.len().div_ceil(CHUNK), Id::of_content(file));
        for (index, chunk) in
            file.chunks(CHUNK).enumerate().filter(|(at, _)| !received.contains(at))
        {
            let chunk_header =
                ChunkHeader { update: update.clone(), index, count, digest: digest.clone() };
            self.request(Service::Upload, chunk_header.headers(), chunk)?;
        }
        Ok(())
    }

    /// Sends whatever the coordinator lacks of an update until it says what became of it.
    pub fn await_receipt(
        &mut self,
        offer: &Offer,
        update: &Id,
        file: &[u8],
        uploaded: bool,
    ) -> Result<Receipt> {
        let (mut wait, mut sent) = (Wait::new(), Instant::now());
        let mut patience = if uploaded { RESEND_AFTER } else { Duration::ZERO };
        loop {
            match self.turn(offer, Some(update))? {
                Turn::Closed(receipt) => return Ok(receipt),
                Turn::Incomplete(received) if sent.elapsed() >= patience => {
                    self.upload(update, file, &received)?;
                    (sent, patience) =
                        (Instant::now(), (2 * patience).clamp(RESEND_AFTER, DEADLINES[1]));
                }
                Turn::Incomplete(_) => {
                    wait.pause_for("the update to pass the queue", self.watcher)?
                }
                _ => return Err(unexpected()),
            }
        }
    }

    /// Repeats a request until it is answered, which is safe for all of them.
    pub fn request(
        &mut self,
        service: Service,
        headers: HeaderMap,
        payload: &[u8],
    ) -> Result<Message> {
        let (began, mut reminder) = (Instant::now(), Reminder::new());
        loop {
            match self.attempt(service, headers.clone(), payload) {
                Ok(message) => return Ok(message),
                Err(Failure::Fatal(error @ Error::Stopped)) => return Err(error),
                Err(Failure::Fatal(error)) if began.elapsed() >= GRACE_FOR_REFUSALS => {
                    return Err(error);
                }
                Err(Failure::Transient(cause)) if reminder.is_due() => self.watcher.warn(format!(
                    "cannot reach the coordinator through {}, and will keep trying: {cause}",
                    self.bundle.servers.join(", ")
                )),
                Err(_) => {}
            }
            std::thread::sleep((began.elapsed() / 10).clamp(PAUSE_BEFORE_RETRY, 2 * POLLS[1]));
        }
    }

    fn attempt(
        &mut self,
        service: Service,
        headers: HeaderMap,
        payload: &[u8],
    ) -> Result<Message, Failure> {
        // Only a connection that has just worked is kept: a cut link often says nothing.
        let connection =
            match self.connection.take().filter(|connection| connection.check().is_ok()) {
                Some(connection) => connection,
                None => self.wait_for(Connection::open(self.bundle), || Ok(()))??,
            };
        let (began, deadline) = (Instant::now(), self.deadlines[service as usize]);
        let subject = service.subject(&self.bundle.id);
        let request =
            connection.client.request_with_headers(subject, headers, payload.to_vec().into());
        let answer =
            self.wait_for(async { timeout(deadline, request).await }, || connection.check())?;
        let next = if answer.is_ok() { 4 * began.elapsed() } else { 2 * deadline };
        self.deadlines[service as usize] = next.clamp(DEADLINES[0], DEADLINES[1]);
        let silence = |_| Failure::Transient(format!("no answer in {} s", deadline.as_secs()));
        let message = match answer.map_err(silence)? {
            Err(error) if error.kind() == RequestErrorKind::NoResponders => {
                self.connection = Some(connection);
                return Err(Failure::Transient(
                    "the server is up, but the coordinator is not".into(),
                ));
            }
            Err(error) if error.kind() == RequestErrorKind::MaxPayloadExceeded => {
                return Err(oversized(error));
            }
            answer => answer?,
        };
        self.connection = Some(connection);
        match (service == Service::Upload)
            .then(|| serde_json::from_slice(&message.payload))
            .transpose()?
        {
            Some(Response::<IgnoredAny>::Err { error }) if error.code() == 400 => {
                Err(oversized(error))
            }
            Some(Response::Err { error }) => Err(error.into()),
            _ => Ok(message),
        }
    }

    /// Gives up if `check` fails or the user stops the site.
    fn wait_for<T>(
        &self,
        work: impl Future<Output = T>,
        check: impl Fn() -> Result<(), Failure>,
    ) -> Result<T, Failure> {
        runtime().block_on(async {
            let mut work = pin!(work);
            loop {
                self.watcher.go_on().map_err(Failure::Fatal)?;
                match timeout(STOP_CHECK_EVERY, &mut work).await {
                    Ok(result) => return Ok(result),
                    Err(_) => check()?,
                }
            }
        })
    }
}

fn oversized(cause: impl std::fmt::Display) -> Failure {
    let hint = "the server needs the max_payload of the nats.conf that `ssafl fleet init` wrote";
    Failure::Fatal(Error::invalid(format!("the server refused a message: {cause}"), hint))
}
