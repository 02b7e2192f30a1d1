//! A sign of life while a site reads or trains, which also tells it when its phase has ended.

use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, TryRecvError, channel};
use std::time::Duration;

use super::uplink::Uplink;
use crate::fleet::protocol::{Ask, Id, Reply, Stage};
use crate::fleet::setup::Bundle;
use crate::watcher::Watcher;

const EVERY: Duration = Duration::from_secs(3);

/// `work` may ask for the latest stage that was heard of.
pub fn while_beating<T>(
    bundle: &Bundle,
    run: &Id,
    work: impl FnOnce(&dyn Fn() -> Stage) -> T,
) -> T {
    let heard = &Mutex::new(Stage::Gathering);
    let lock = || heard.lock().expect("nothing panics with it");
    std::thread::scope(|scope| {
        let (_working, ended) = channel::<()>();
        scope.spawn(move || {
            let should_stop = || ended.try_recv() == Err(TryRecvError::Disconnected);
            let watcher = Watcher { should_stop: &should_stop, ..Watcher::NONE };
            let mut uplink = Uplink::new(bundle, Some(run.clone()), watcher);
            while ended.recv_timeout(EVERY) == Err(RecvTimeoutError::Timeout) {
                // The site's own requests meet the same failures, and report them.
                if let Ok(Reply::Stage(stage)) = uplink.ask(Ask::Stage) {
                    *lock() = stage;
                }
            }
        });
        work(&|| *lock())
    })
}
