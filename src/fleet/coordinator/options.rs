//! What a coordinator is asked to do.

use std::path::Path;
use std::time::Duration;

use crate::run::{RunFolder, Settings, Start};
use crate::watcher::Watcher;

#[derive(Clone, Copy)]
pub struct Coordinator<'a> {
    /// The fleet's folder.
    pub fleet: &'a Path,
    /// Servers that run already. Without any, it starts the fleet's one, or dials its cluster.
    pub servers: &'a [String],
    pub settings: &'a Settings,
    /// Without any, those of the sites that are there when the run begins.
    pub classes: &'a [String],
    pub folder: &'a RunFolder,
    pub start: Start,
    pub keep_updates: bool,
    /// How long after the latest site became ready the run begins without the rest.
    pub wait: Duration,
    /// How long after the end it waits for sites that lack the final model.
    pub linger: Duration,
    pub watcher: Watcher<'a>,
}
