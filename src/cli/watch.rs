//! Long work that shows its progress and stops on Ctrl-C or SIGTERM.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::watcher::Watcher;

use crate::cli::console::Console;

/// Once in a process.
pub fn watched<T>(work: impl FnOnce(Watcher) -> T) -> anyhow::Result<T> {
    static STOP: AtomicBool = AtomicBool::new(false);
    ctrlc::set_handler(|| {
        if STOP.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
        eprintln!("\nstopping after this step; Ctrl-C again stops at once");
    })?;
    let console = Console::default();
    Ok(work(Watcher {
        tell: &|event| console.show(event),
        should_stop: &|| STOP.load(Ordering::Relaxed),
    }))
}
