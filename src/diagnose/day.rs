//! The day on which a sensor's state is taken. Recordings' dates have no time zone, and are taken
//! to be in this machine's.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use crate::data::date;
use crate::error::{Error, Result};

/// A day of the calendar, written as `2024-01-31` or `20240131`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Day(pub(super) Date);

impl Day {
    pub(crate) fn today() -> Self {
        Self(local_time(SystemTime::now()).date())
    }
}

impl FromStr for Day {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let time = date::parse(text).and_then(|iso| iso.parse::<DateTime>().ok());
        let unreadable = || Error::invalid(format!("cannot read the date {text:?}"), date::FORMATS);
        time.map(|time| Self(time.date())).ok_or_else(unreadable)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What this machine's clock showed then.
pub fn local_time(time: SystemTime) -> DateTime {
    TimeZone::system().to_datetime(Timestamp::try_from(time).unwrap_or(Timestamp::UNIX_EPOCH))
}
