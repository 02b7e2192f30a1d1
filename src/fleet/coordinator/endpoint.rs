//! The coordinator's side of NATS. It passes on requests and the queue's chunks, hands out published
//! models by itself, and reconnects for as long as it lives.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::{Arc, RwLock};

use async_nats::{Client, HeaderMap, Message, Subject, jetstream};
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::queue::{DEADLINE, Queue, WINDOW};
use super::store::Store;
use crate::error::Error;
use crate::fleet::connection::{Connection, Failure, runtime};
use crate::fleet::protocol::*;
use crate::fleet::setup::{Bundle, Fleet};
use crate::fleet::waiting::{PAUSE_BEFORE_RETRY, STOP_CHECK_EVERY};

pub enum Incoming {
    Request {
        site: Id,
        payload: Vec<u8>,
        reply: ReplyTo,
    },
    /// To [`super::queue::acknowledge`] once it is on disk.
    Chunk {
        site: Id,
        message: Box<jetstream::Message>,
    },
    Connected,
    Outage(String),
    Refused(Error),
}

pub struct ReplyTo(Client, Subject);

impl ReplyTo {
    /// A site asks again if this is lost.
    pub fn send(self, answer: &Answer) {
        let payload = serde_json::to_vec(answer).expect("answers are plain values");
        runtime()
            .spawn(async move { timeout(DEADLINE, self.0.publish(self.1, payload.into())).await });
    }
}

pub struct Endpoint {
    incoming: mpsc::Receiver<Incoming>,
    handler: Arc<Handler>,
    /// Dropping it ends them.
    tasks: JoinSet<()>,
}

struct Handler {
    bundle: Bundle,
    store: Store,
    run: Id,
    admitted: RwLock<BTreeSet<Id>>,
    onward: mpsc::Sender<Incoming>,
}

impl Endpoint {
    pub fn open(bundle: Bundle, store: Store, run: Id) -> Self {
        let (onward, incoming) = mpsc::channel(WINDOW);
        let handler = Arc::new(Handler { bundle, store, run, admitted: RwLock::default(), onward });
        let mut tasks = JoinSet::new();
        // Each on its own connection, so that a backlog of updates holds up no download.
        for service in [Service::Ask, Service::Fetch, Service::Upload] {
            tasks.spawn_on(handler.clone().offer(service), runtime().handle());
        }
        Self { incoming, handler, tasks }
    }

    /// Only these sites may fetch models, whatever a server that was not reloaded thinks.
    pub fn admit(&self, fleet: &Fleet) {
        *self.handler.admitted.write().expect("nothing panics with it") =
            fleet.sites.keys().cloned().collect();
    }

    /// Waits only for a moment.
    pub fn next(&mut self) -> Option<Incoming> {
        assert!(self.tasks.try_join_next().is_none(), "the endpoint's tasks end only by a panic");
        runtime().block_on(async { timeout(STOP_CHECK_EVERY, self.incoming.recv()).await.ok()? })
    }
}

impl Handler {
    async fn offer(self: Arc<Self>, service: Service) {
        loop {
            let served = async {
                let connection = Connection::open(&self.bundle).await?;
                match service {
                    Service::Upload => self.drain_queue(&connection).await,
                    _ => self.take_requests(&connection, service).await,
                }
            };
            let Err(failure): Result<Infallible, _> = served.await;
            self.pass_on(match failure {
                Failure::Transient(cause) => Incoming::Outage(cause),
                Failure::Fatal(error) => Incoming::Refused(error),
            })
            .await;
            sleep(PAUSE_BEFORE_RETRY).await;
        }
    }

    async fn pass_on(&self, incoming: Incoming) {
        // It fails only once the coordinator has ended.
        let _ = self.onward.send(incoming).await;
    }

    async fn take_requests(
        &self,
        connection: &Connection,
        service: Service,
    ) -> Result<Infallible, Failure> {
        let client = &connection.client;
        let mut requests = client.subscribe(service.subject("*")).await?;
        loop {
            connection.check()?;
            let Ok(request) = timeout(STOP_CHECK_EVERY, requests.next()).await else { continue };
            let Message { subject, reply, payload, .. } =
                request.ok_or_else(|| Failure::Transient("the connection broke".into()))?;
            let (Some(site), Some(reply)) = (Service::sender(&subject), reply) else { continue };
            if service == Service::Ask {
                let reply = ReplyTo(client.clone(), reply);
                self.pass_on(Incoming::Request { site, payload: payload.into(), reply }).await;
            } else {
                let (headers, chunk) = self.read_chunk(&site, &payload).unwrap_or_default();
                timeout(DEADLINE, client.publish_with_headers(reply, headers, chunk.into()))
                    .await??;
            }
        }
    }

    async fn drain_queue(&self, connection: &Connection) -> Result<Infallible, Failure> {
        let queue = Queue::open(connection).await?;
        self.pass_on(Incoming::Connected).await;
        let pass_on = |site, message| self.pass_on(Incoming::Chunk { site, message });
        queue.drain(pass_on).await
    }

    fn read_chunk(&self, site: &Id, request: &[u8]) -> Option<(HeaderMap, Vec<u8>)> {
        let Fetch { run, model, index } = serde_json::from_slice(request).ok()?;
        if run != self.run || index >= MOST_CHUNKS || !self.admitted.read().ok()?.contains(site) {
            return None;
        }
        let mut file = File::open(self.store.model(model)).ok()?;
        let mut headers = HeaderMap::new();
        headers
            .insert(COUNT_HEADER, file.metadata().ok()?.len().div_ceil(CHUNK as u64).to_string());
        let mut chunk = Vec::with_capacity(CHUNK);
        file.seek(SeekFrom::Start((index * CHUNK) as u64)).ok()?;
        file.take(CHUNK as u64).read_to_end(&mut chunk).ok()?;
        Some((headers, chunk))
    }
}
