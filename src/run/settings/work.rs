//! A site's training in one round.

use serde::{Deserialize, Serialize};

use crate::error::Result;

const MOST_WORK: usize = 10_000;

/// A site's training in one round, written `"5 epochs"` or `"10 steps"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum Work {
    Epochs(usize),
    Steps(usize),
}

impl TryFrom<String> for Work {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(' ').map(|(count, unit)| (count.parse(), unit)) {
            Some((Ok(count @ 1..=MOST_WORK), "epoch" | "epochs")) => Ok(Self::Epochs(count)),
            Some((Ok(count @ 1..=MOST_WORK), "step" | "steps")) => Ok(Self::Steps(count)),
            _ => Err(format!(
                "{text:?} is not like \"5 epochs\" or \"10 steps\", from 1 to {MOST_WORK}"
            )),
        }
    }
}

impl From<Work> for String {
    fn from(work: Work) -> Self {
        match work {
            Work::Epochs(count) => format!("{count} epochs"),
            Work::Steps(count) => format!("{count} steps"),
        }
    }
}
