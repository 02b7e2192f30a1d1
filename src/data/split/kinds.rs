//! The kinds of split, and the parts that they give.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::data::{DataError, Entry, Result};

/// What decides which recordings are held out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Whole groups: how the model does on a new sensor.
    Group,
    /// The latest of each group and class: how it does later on a known sensor.
    Date,
    /// A share of each class at each site. It flatters.
    Random,
}

impl Split {
    /// Strictest first.
    pub(super) const ALL: [Self; 3] = [Self::Group, Self::Date, Self::Random];

    /// Whether the entry has what this split goes by.
    pub(super) fn can_place(self, entry: &Entry) -> bool {
        match self {
            Self::Group => entry.group.is_some(),
            Self::Date => entry.date.is_some(),
            Self::Random => true,
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Group => "group",
            Self::Date => "date",
            Self::Random => "random",
        })
    }
}

impl FromStr for Split {
    type Err = DataError;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|how| how.to_string().eq_ignore_ascii_case(text)).ok_or_else(
            || {
                DataError::setting(
                    format!("there is no split '{text}'"),
                    "use group, date or random",
                )
            },
        )
    }
}

/// What a run uses a recording for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// Labelled or not.
    Train,
    /// Always labelled.
    Test,
    /// Always labelled; it calibrates the model.
    Validation,
    /// Not tested, yet too close to the test data to train on.
    Unused,
}
