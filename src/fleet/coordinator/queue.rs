//! The JetStream queue in which the chunks of updates wait for the coordinator.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, Message, stream};
use futures_util::StreamExt;
use tokio::time::timeout;

use crate::fleet::connection::{Connection, Failure, runtime};
use crate::fleet::protocol::{CHUNK, Id, MOST_CHUNKS, Service};

const STREAM: &str = "UPDATES";
const CONSUMER: &str = "coordinator";
/// Messages that wait in memory at each step from the queue to the coordinator.
pub const WINDOW: usize = 32;
/// For anything that the server should do at once, and before it delivers a message again.
pub const DEADLINE: Duration = Duration::from_secs(5);
const PULL_LASTS: Duration = Duration::from_secs(1);
/// So many empty pulls outlast [`DEADLINE`], so a sound queue has no message left after them.
const PULLS_UNTIL_STALLED: usize = 8;

/// The queue delivers it again if this is lost.
pub fn acknowledge(message: Box<Message>) {
    runtime().spawn(async move { timeout(DEADLINE, message.ack()).await });
}

pub struct Queue<'a> {
    connection: &'a Connection,
    stream: stream::Stream,
    reader: PullConsumer,
}

impl<'a> Queue<'a> {
    pub async fn open(connection: &'a Connection) -> Result<Self, Failure> {
        let clustered = connection.client.server_info().cluster.is_some();
        let mut context = jetstream::new(connection.client.clone());
        context.set_timeout(DEADLINE);
        let stream = stream::Config {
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
        let stream = context.get_or_create_stream(stream).await?;
        let reader = stream.get_or_create_consumer(CONSUMER, reader).await?;
        Ok(Self { connection, stream, reader })
    }

    /// Hands on each chunk with its site, until the queue must be opened again.
    pub async fn drain<F: Future<Output = ()>>(
        &self,
        pass_on: impl Fn(Id, Box<Message>) -> F,
    ) -> Result<Infallible, Failure> {
        let mut in_vain = 0;
        while in_vain < PULLS_UNTIL_STALLED {
            let stuck = !self.pull(&pass_on).await? && self.holds_messages().await?;
            in_vain = if stuck { in_vain + 1 } else { 0 };
            self.connection.check()?;
        }
        // A killed server can wake with a consumer that waits for messages which are gone, and
        // delivers no others. A new consumer starts from what the stream holds.
        self.stream.delete_consumer(CONSUMER).await?;
        Err(Failure::Transient("its queue stopped delivering".into()))
    }

    /// Fails if the stream or its consumer is gone.
    async fn holds_messages(&self) -> Result<bool, Failure> {
        self.reader.get_info().await?;
        Ok(self.stream.get_info().await?.state.messages > 0)
    }

    /// Whether any message came.
    async fn pull<F: Future<Output = ()>>(
        &self,
        pass_on: &impl Fn(Id, Box<Message>) -> F,
    ) -> Result<bool, Failure> {
        let batch = self.reader.batch().max_messages(WINDOW).expires(PULL_LASTS);
        let (mut batch, mut any) = (timeout(DEADLINE, batch.messages()).await??, false);
        // A pull may end in silence on a sound server too.
        while let Ok(Some(message)) = timeout(2 * PULL_LASTS, batch.next()).await {
            let message = Box::new(message.map_err(|error| Failure::Transient(error.to_string()))?);
            match Service::sender(&message.subject) {
                Some(site) => pass_on(site, message).await,
                None => acknowledge(message),
            }
            any = true;
        }
        Ok(any)
    }
}
