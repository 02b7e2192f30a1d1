//! What every format's reader gives for a file.

use std::path::Path;

use itertools::Itertools;

use super::pulse_list::mentions_channels;
use crate::data::error::{ParseError, ParseResult};
use crate::data::{ReadOptions, Reading};

/// One recording of an opened file, read when it is called.
pub type LazyReading = Box<dyn Fn() -> ParseResult<Reading> + Send + Sync>;

/// A file of one recording.
pub fn whole(
    path: &Path,
    options: &ReadOptions,
    read: fn(&Path, &ReadOptions) -> ParseResult<Reading>,
) -> Vec<LazyReading> {
    let (path, options) = (path.to_owned(), options.clone());
    vec![Box::new(move || read(&path, &options))]
}

/// Recordings that had to be read to be counted.
pub fn already_read(readings: Vec<Reading>) -> Vec<LazyReading> {
    readings.into_iter().map(|reading| Box::new(move || Ok(reading.clone())) as _).collect()
}

/// The recording of a table that was counted as one before it was read.
pub fn only(readings: Vec<Reading>) -> ParseResult<Reading> {
    let cause = format!("it holds {} channels", readings.len());
    let hint = "save each channel alone, or all in a CSV file whose first line names the columns";
    readings.into_iter().exactly_one().map_err(|_| ParseError::new(cause, hint))
}

/// Whether `columns` has a channel, so that a table must be read to be counted.
pub fn states_channels(options: &ReadOptions) -> bool {
    options.columns.iter().flatten().any(|name| mentions_channels(name))
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
