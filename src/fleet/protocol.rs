//! All that crosses the network, except the tensors. A site asks and the coordinator answers.
//!
//! A site trains only with a [`Ticket`], and the ticket's id is its update's. The coordinator applies
//! an update only while its ticket is open, and closes the ticket in the write that makes the new
//! version durable. So no update counts twice, however often it is sent or delivered.

use std::fmt;

use async_nats::HeaderMap;
use serde::{Deserialize, Serialize};

pub use super::id::Id;
use crate::data::{Kind, Scale};
use crate::error::Error;
use crate::federation::{Phase, Update};
use crate::run::FleetData;
use crate::train::Input;

/// Raised whenever a message changes its meaning.
pub const PROTOCOL: u32 = 1;
/// Bytes of a model or an update in one message: two seconds at 1 Mbit/s.
pub const CHUNK: usize = 256 << 10;
/// Of any file that travels; the large backbone takes 70.
pub const MOST_CHUNKS: usize = 256;
pub const MOST_CLASSES: usize = 256;

/// What a site's account may reach in the coordinator's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// A [`Request`], answered by an [`Answer`].
    Ask,
    /// A [`Fetch`], answered by a chunk of a model.
    Fetch,
    /// A chunk of an update, acknowledged by JetStream.
    Upload,
}

impl Service {
    /// `site` is an id, or `*` for all.
    pub fn subject(self, site: impl fmt::Display) -> String {
        format!("site.{site}.{}", format!("{self:?}").to_lowercase())
    }

    /// The server lets nobody else publish on a site's subjects.
    pub fn sender(subject: &str) -> Option<Id> {
        subject.split('.').nth(1)?.to_owned().try_into().ok()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub protocol: u32,
    /// Absent until the site knows it.
    pub run: Option<Id>,
    pub ask: Ask,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Settings,
    /// A sign of life.
    Stage,
    Turn {
        offer: Offer,
        /// New at each start of the site, which then gets a new ticket unless it holds an update.
        process: Id,
        /// The update of whose fate the site has not heard.
        holding: Option<Id>,
    },
    /// The site has stored the final model.
    Farewell,
}

/// All that a site says about its recordings. A model's description knows more, such as the names
/// of sheets and columns, and so never leaves a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub input: Input,
    pub kinds: Vec<Kind>,
    pub classes: Vec<String>,
    pub scales: Vec<Scale>,
}

impl Offer {
    pub fn of(data: &FleetData) -> Self {
        // Where scales differ, each may be that of a single recording.
        let scales = Some(data.encoding.scales()).filter(|scales| scales.len() == 1);
        let (kinds, classes) = (data.kinds.clone(), data.classes.clone());
        Self { input: data.input, kinds, classes, scales: scales.unwrap_or_default() }
    }
}

pub type Answer = Result<Reply, Refusal>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Settings { run: Id, toml: String },
    Stage(Stage),
    Turn(Turn),
}

/// Asking again will not help.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub cause: String,
    pub hint: String,
}

impl Refusal {
    pub fn new(cause: impl fmt::Display, hint: &str) -> Self {
        Self { cause: cause.to_string(), hint: hint.into() }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { cause, hint }: Refusal) -> Self {
        Self::invalid(format!("the coordinator refused: {cause}"), hint)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Gathering,
    Pretrain,
    Downstream,
    Finished,
}

impl Stage {
    pub fn phase(self) -> Option<Phase> {
        [Phase::Pretrain, Phase::Downstream].into_iter().find(|&phase| Self::from(phase) == self)
    }
}

impl From<Phase> for Stage {
    fn from(phase: Phase) -> Self {
        if phase == Phase::Pretrain { Self::Pretrain } else { Self::Downstream }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// For this reason.
    Wait(String),
    /// The update that the site holds is not whole yet; these chunks of it are.
    Incomplete(Vec<usize>),
    /// What became of the update that the site holds.
    Settled(Fate),
    Train {
        ticket: Ticket,
        classes: Vec<String>,
    },
    Finished {
        classes: Vec<String>,
    },
}

/// Leave to send one update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub id: Id,
    pub phase: Phase,
    /// The version to train from.
    pub base: usize,
}

impl Ticket {
    pub fn model(&self) -> Published {
        Published::Version(self.phase, self.base)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It is in a version that is safe on the coordinator's disk.
    Included(Update),
    /// Its phase had all its rounds before it arrived.
    Late,
    Refused(String),
}

/// A model that sites may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Published {
    /// The whole network as a phase received it.
    Start(Phase),
    /// What trains, after this many of the phase's updates.
    Version(Phase, usize),
    Final,
}

impl Published {
    pub fn file_name(self) -> String {
        match self {
            Self::Start(phase) => format!("{}-start.safetensors", phase.name()),
            Self::Version(phase, version) => format!("{}-{version}.safetensors", phase.name()),
            Self::Final => "final.safetensors".into(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub run: Id,
    pub model: Published,
    pub index: usize,
}

/// The header of a fetched chunk: the chunks of its file. An answer without it means "gone".
pub const COUNT_HEADER: &str = "Ssafl-Count";
const LABEL_HEADER: &str = "Ssafl-Chunk";

/// Which part of which update a message is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub update: Id,
    pub index: usize,
    pub count: usize,
    /// Of the whole update.
    pub digest: Id,
}

impl Label {
    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(LABEL_HEADER, serde_json::json!(self).to_string());
        // All sites share JetStream's message ids, so they must be ones that no other can guess.
        headers.insert("Nats-Msg-Id", format!("{}.{}", self.update, self.index));
        headers
    }

    pub fn read(headers: Option<&HeaderMap>) -> Option<Self> {
        serde_json::from_str(headers?.get(LABEL_HEADER)?.as_str()).ok()
    }
}
