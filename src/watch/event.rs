//! What a watch hands over.

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::data::Entry;
use crate::diagnose::{Diagnosis, LearnedFrom, Verdict};
use crate::error::Result;

/// After a crash, the last few may come again, with the ids that they had.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "each is handed over at once, and none is kept")]
pub enum Finding {
    /// A recording has arrived.
    Answer {
        /// The same for the same content at the same place in the folder.
        id: String,
        /// Its file, group and date.
        entry: Entry,
        /// Its diagnosis, or why it has none.
        result: Result<Diagnosis>,
    },
    /// A sensor has changed.
    Event(SensorEvent),
}

/// What has happened to a sensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// Its verdict has become `defect`.
    EntersDefect,
    /// Its recordings show that the defect has ended.
    LeavesDefect,
    /// Its defect's peak or pulse rate has doubled.
    ActivityRises,
    /// Its files have stopped, or are blank.
    FallsSilent,
    /// They come again.
    RecordsAgain,
}

impl Change {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        ["enters_defect", "leaves_defect", "activity_rises", "falls_silent", "records_again"]
            [self as usize]
    }
}

/// A change of one sensor.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SensorEvent {
    /// What has happened.
    pub event: Change,
    /// No other event has it.
    pub id: String,
    /// The sensor.
    pub group: String,
    /// Of the recording that showed it, or of the moment at which the silence was noticed.
    pub date: String,
    /// The sensor's, now.
    pub verdict: Verdict,
    /// Of the sensor's latest defect, if it has ever had one.
    pub class: Option<String>,
    /// What has happened, in plain words.
    pub reason: String,
    /// The sensor's latest recording.
    pub file: String,
    /// The id of that recording's answer.
    pub answer: String,
    /// Absent if the model learned from recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_from: Option<LearnedFrom>,
}

/// The same on every machine and in every release.
pub fn digest(parts: &[&[u8]]) -> u128 {
    let mut hasher = Context::new(&SHA256);
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    let digest = hasher.finish();
    u128::from_be_bytes(std::array::from_fn(|byte| digest.as_ref()[byte]))
}

pub fn id(parts: &[&[u8]]) -> String {
    format!("{:032x}", digest(parts))
}
