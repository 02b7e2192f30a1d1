//! The coordinator's side of NATS. It passes on requests and the queue's chunks, hands out published
//! models by itself, and reconnects for as long as it lives.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::{self, stream};
use async_nats::{Client, HeaderMap, Message, Subject};
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::store::Store;
use crate::error::Error;
use crate::fleet::connection::{Connection, Failure, runtime};
use crate::fleet::protocol::*;
use crate::fleet::setup::{Bundle, Fleet};
use crate::fleet::waiting::{GLANCE, PAUSE_BEFORE_RETRY};

const STREAM: &str = "UPDATES";
const CONSUMER: &str = "coordinator";
/// Messages that wait in memory at each step from the queue to the coordinator.
const WINDOW: usize = 32;
/// For anything that the server should do at once.
const DEADLINE: Duration = Duration::from_secs(5);
const PULL_LASTS: Duration = Duration::from_secs(1);

pub enum Incoming {
    Request {
        site: Id,
        payload: Vec<u8>,
        reply: ReplyTo,
    },
    /// To [`acknowledge`] once it is on disk.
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

/// The queue delivers it again if this is lost.
pub fn acknowledge(message: Box<jetstream::Message>) {
    runtime().spawn(async move { timeout(DEADLINE, message.ack()).await });
}

pub struct Desk {
    incoming: mpsc::Receiver<Incoming>,
    clerk: Arc<Clerk>,
    /// Dropping it ends them.
    tasks: JoinSet<()>,
}

struct Clerk {
    bundle: Bundle,
    store: Store,
    run: Id,
    admitted: RwLock<BTreeSet<Id>>,
    onward: mpsc::Sender<Incoming>,
}

impl Desk {
    pub fn open(bundle: Bundle, store: Store, run: Id) -> Self {
        let (onward, incoming) = mpsc::channel(WINDOW);
        let clerk = Arc::new(Clerk { bundle, store, run, admitted: RwLock::default(), onward });
        let mut tasks = JoinSet::new();
        // Each on its own connection, so that a backlog of updates holds up no download.
        for service in [Service::Ask, Service::Fetch, Service::Upload] {
            tasks.spawn_on(clerk.clone().offer(service), runtime().handle());
        }
        Self { incoming, clerk, tasks }
    }

    /// Only these sites may fetch models, whatever a server that was not reloaded thinks.
    pub fn admit(&self, fleet: &Fleet) {
        *self.clerk.admitted.write().expect("nothing panics with it") =
            fleet.sites.keys().cloned().collect();
    }

    /// Waits only for a moment.
    pub fn next(&mut self) -> Option<Incoming> {
        assert!(self.tasks.try_join_next().is_none(), "the desk's tasks end only by a panic");
        runtime().block_on(async { timeout(GLANCE, self.incoming.recv()).await.ok()? })
    }
}

impl Clerk {
    async fn offer(self: Arc<Self>, service: Service) {
        loop {
            let attend = async {
                let connection = Connection::open(&self.bundle).await?;
                match service {
                    Service::Upload => self.drain_queue(&connection).await,
                    _ => self.take_requests(&connection, service).await,
                }
            };
            let Err(failure): Result<Infallible, _> = attend.await;
            self.pass_on(match failure {
                Failure::Passing(cause) => Incoming::Outage(cause),
                Failure::Lasting(error) => Incoming::Refused(error),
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
            let Ok(request) = timeout(GLANCE, requests.next()).await else { continue };
            let Message { subject, reply, payload, .. } =
                request.ok_or_else(|| Failure::Passing("the connection broke".into()))?;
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

    async fn drain_queue(&self, connection: &Connection) -> Result<Infallible, Failure> {
        let clustered = connection.client.server_info().cluster.is_some();
        let mut context = jetstream::new(connection.client.clone());
        context.set_timeout(DEADLINE);
        let queue = stream::Config {
            name: STREAM.into(),
            subjects: vec![Service::Upload.subject("*")],
            retention: stream::RetentionPolicy::WorkQueue,
            // A site that sends too much pushes out only its own chunks.
            max_messages_per_subject: MOST_CHUNKS as i64,
            max_message_size: (CHUNK + 1024) as i32,
            duplicate_window: Duration::from_secs(30),
            num_replicas: if clustered { 3 } else { 1 },
            ..Default::default()
        };
        let reader = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_wait: DEADLINE,
            ..Default::default()
        };
        let queue = context.get_or_create_stream(queue).await?;
        let mut reader = queue.get_or_create_consumer(CONSUMER, reader).await?;
        self.pass_on(Incoming::Connected).await;
        loop {
            let batch = reader.batch().max_messages(WINDOW).expires(PULL_LASTS);
            let mut batch = timeout(DEADLINE, batch.messages()).await??;
            loop {
                let message = match timeout(2 * PULL_LASTS, batch.next()).await {
                    Ok(Some(message)) => message,
                    Ok(None) => break,
                    // A pull may end in silence on a sound server too, so ask before giving up.
                    Err(_) => break reader.info().await.map(drop)?,
                };
                let message =
                    Box::new(message.map_err(|error| Failure::Passing(error.to_string()))?);
                match Service::sender(&message.subject) {
                    Some(site) => self.pass_on(Incoming::Chunk { site, message }).await,
                    None => acknowledge(message),
                }
            }
            connection.check()?;
        }
    }
}
