//! All that crosses the network, except the tensors. A site asks and the coordinator answers.
//!
//! A site trains only with a [`Ticket`], and the ticket's id is its update's. The coordinator applies
//! an update only while its ticket is open, and closes the ticket in the write that makes the new
//! version durable. So no update counts twice, however often it is sent or delivered.

use std::fmt;

use async_nats::HeaderMap;
use serde::{Deserialize, Serialize};

pub use super::id::Id;
use crate::data::encoding::Quiet;
use crate::data::{Input, Kind, Scale};
use crate::diagnose::usual_harmless;
use crate::error::Error;
use crate::federation::{Phase, Update};
use crate::run::TrainingData;

/// Raised whenever a message changes its meaning.
pub const PROTOCOL: u32 = 2;
/// Releases may train differently, so all of a fleet must run the same.
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Bytes of a model or an update in one message: two seconds at 1 Mbit/s.
pub const CHUNK: usize = 256 << 10;
/// Of any file that travels; the large backbone takes 70.
pub const MOST_CHUNKS: usize = 256;
/// Of a run.
pub const MOST_CLASSES: usize = 256;

/// What a site's account may reach in the coordinator's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// A question about the run, as JSON.
    Ask,
    /// A request for a chunk of a model.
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
    pub(super) fn sender(subject: &str) -> Option<Id> {
        subject.split('.').nth(1)?.to_owned().try_into().ok()
    }
}

/// What every release can read of any other's request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Release {
    pub protocol: u32,
    /// Version 1 of the protocol did not state it.
    #[serde(rename = "release", default = "first_release")]
    pub name: String,
}

fn first_release() -> String {
    "0.1.0".into()
}

impl Release {
    pub fn own() -> Self {
        Self { protocol: PROTOCOL, name: RELEASE.into() }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "ssafl {:.32} (protocol {})", self.name, self.protocol)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Request {
    #[serde(flatten)]
    pub release: Release,
    /// Absent until the site knows it.
    pub run: Option<Id>,
    pub ask: Ask,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ask {
    Settings,
    /// A sign of life.
    Stage,
    Turn {
        offer: Box<Offer>,
        /// New at each start of the site, which then gets a new ticket unless it holds an update.
        process: Id,
        /// The update for which the site has no receipt yet.
        holding: Option<Id>,
    },
    /// The site has stored the final model.
    #[serde(rename = "farewell")]
    SignOff,
}

/// All that a site says about its recordings. A model's description knows more, such as the names
/// of sheets and columns, and so never leaves a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    /// What its network takes.
    pub input: Input,
    /// Of its recordings.
    pub kinds: Vec<Kind>,
    /// Those that it has labels of.
    pub classes: Vec<String>,
    /// The amplitude range that all its recordings share, if they do.
    pub scales: Vec<Scale>,
    /// The classes that it knows to be no defects.
    #[serde(default)]
    pub harmless: Vec<String>,
    /// Those that it knows to be defects. Of any other class, it takes the other sites' word.
    #[serde(default)]
    pub defects: Vec<String>,
    /// The length and the levels of its harmless recordings, if it has eight or more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiet: Option<Quiet>,
}

impl Offer {
    pub(super) fn of(data: &TrainingData) -> Self {
        // Where scales differ, each may be that of a single recording.
        let scales = Some(data.encoding.scales()).filter(|scales| scales.len() == 1);
        let (kinds, classes) = (data.kinds(), data.classes.clone());
        let (harmless, defects): (Vec<_>, _) =
            classes.iter().cloned().partition(|class| data.harmless.contains(class));
        let (harmless, defects) = match data.harmless == usual_harmless() {
            true => (harmless, Vec::new()),
            false => (data.harmless.clone(), defects),
        };
        let scales = scales.unwrap_or_default();
        Self {
            input: data.input,
            kinds,
            classes,
            scales,
            harmless,
            defects,
            quiet: data.encoding.quiet.map(Quiet::rounded),
        }
    }
}

pub(super) type Answer = Result<Reply, Refusal>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Settings { run: Id, toml: String },
    Stage(Stage),
    Turn(Turn),
}

/// Asking again will not help.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Refusal {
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
pub(crate) enum Stage {
    Gathering,
    Pretrain,
    Downstream,
    Calibrating,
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
pub(super) enum Turn {
    /// For this reason.
    Wait(String),
    /// The update that the site holds is not whole yet; these chunks of it are.
    Incomplete(Vec<usize>),
    /// What became of the update that the site holds.
    #[serde(rename = "settled")]
    Closed(Receipt),
    Train {
        ticket: Ticket,
        classes: Vec<String>,
    },
    /// The network is trained. The site uploads its sums under this ticket's id.
    Sum {
        ticket: Ticket,
        classes: Vec<String>,
    },
    Finished {
        classes: Vec<String>,
    },
}

/// Permission to send one update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// Also that of the update.
    pub id: Id,
    /// The phase to train in.
    pub phase: Phase,
    /// The version to train from.
    pub base: usize,
}

impl Ticket {
    /// The model to train from.
    pub fn model(&self) -> Published {
        Published::Version(self.phase, self.base)
    }
}

/// What became of an update.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Receipt {
    /// It is in a version that is safe on the coordinator's disk.
    Included(Update),
    /// It was a site's sums, and they are safe on the coordinator's disk.
    Summed,
    /// Its phase had no round left for it.
    Late,
    /// For this cause.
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
    /// The whole trained model, before it is calibrated.
    Trained,
    /// The finished model.
    Final,
}

impl Published {
    pub(super) fn file_name(self) -> String {
        match self {
            Self::Start(phase) => format!("{}-start.safetensors", phase.name()),
            Self::Version(phase, version) => format!("{}-{version}.safetensors", phase.name()),
            Self::Trained => "trained.safetensors".into(),
            Self::Final => "final.safetensors".into(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fetch {
    pub run: Id,
    pub model: Published,
    pub index: usize,
}

/// The header of a fetched chunk: the chunks of its file. An answer without it means "gone".
pub(super) const COUNT_HEADER: &str = "Ssafl-Count";
const CHUNK_HEADER: &str = "Ssafl-Chunk";

/// Which part of which update a message is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChunkHeader {
    /// Its ticket's id.
    pub update: Id,
    /// From 0.
    pub index: usize,
    /// All the update's chunks.
    pub count: usize,
    /// Of the whole update.
    pub digest: Id,
}

impl ChunkHeader {
    /// For the NATS message.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(CHUNK_HEADER, serde_json::json!(self).to_string());
        // All sites share JetStream's message ids, so they must be ones that no other can guess.
        headers.insert("Nats-Msg-Id", format!("{}.{}", self.update, self.index));
        headers
    }

    pub(super) fn read(headers: Option<&HeaderMap>) -> Option<Self> {
        serde_json::from_str(headers?.get(CHUNK_HEADER)?.as_str()).ok()
    }
}
