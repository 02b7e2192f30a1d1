//! What to watch, and how.

use std::path::PathBuf;
use std::time::Duration;

use crate::data::NamePattern;

/// A folder for [`Model::watch`](crate::pipeline::Model::watch).
///
/// ```no_run
/// # use ssafl::pipeline::*;
/// # fn main() -> Result<()> {
/// let watch = Watch::new("incoming", "watch-state");
/// Model::open("builtin")?.watch(&Device::cpu(), &watch, Watcher::NONE, |finding| {
///     if let Finding::Event(event) = finding {
///         println!("{}: {}", event.group, event.reason);
///     }
///     Ok(())
/// })
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Watch {
    /// Where recordings arrive, with all folders below it. It is only read.
    pub folder: PathBuf,
    /// A folder on a local disk for what has been answered, and for each sensor's state.
    pub state: PathBuf,
    /// Takes sensors and dates from file names. Without a `{group}`, each folder is a sensor.
    pub name_pattern: Option<NamePattern>,
    /// A program that is run for each event, with the event as JSON on its standard input.
    pub on_alarm: Option<PathBuf>,
    /// The time without a file after which a sensor is silent. Without it, three of the sensor's
    /// usual intervals, and at least ten minutes.
    pub silent_after: Option<Duration>,
    /// For how long a file must not change before it is read.
    pub settle: Duration,
    /// Answer the files that are there, and end.
    pub once: bool,
}

impl Watch {
    /// With a `settle` of 0.4 s, and nothing else set.
    pub fn new(folder: impl Into<PathBuf>, state: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            state: state.into(),
            name_pattern: None,
            on_alarm: None,
            silent_after: None,
            settle: Duration::from_millis(400),
            once: false,
        }
    }
}
