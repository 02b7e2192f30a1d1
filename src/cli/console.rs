//! Progress bars and warnings on standard error, and Ctrl-C.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::flags::with_flags;
use super::text::printable;
use crate::pipeline::{Event, Watcher};

/// For work that shows its progress.
pub fn shown<T>(work: impl FnOnce(Watcher) -> T) -> T {
    let console = Console::default();
    work(Watcher { tell: &|event| console.show(event), ..Watcher::NONE })
}

/// For work that also stops in good order on Ctrl-C or SIGTERM. Once in a process.
pub fn watched<T>(work: impl FnOnce(Watcher) -> T) -> anyhow::Result<T> {
    static STOP: AtomicBool = AtomicBool::new(false);
    // `nohup` has hang-ups ignored, and the handler below would stop on them.
    // SAFETY: ignoring a signal runs no code.
    #[cfg(unix)]
    let ignore_hang_ups = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    #[cfg(unix)]
    let under_nohup = ignore_hang_ups() == libc::SIG_IGN;
    ctrlc::set_handler(|| {
        if STOP.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
        log!("\nstopping after this step; Ctrl-C again stops at once");
    })?;
    #[cfg(unix)]
    if under_nohup {
        ignore_hang_ups();
    }
    Ok(shown(|watcher| work(Watcher { should_stop: &|| STOP.load(Ordering::Relaxed), ..watcher })))
}

#[derive(Default)]
pub struct Console(RefCell<Option<ProgressBar>>);

impl Console {
    pub fn show(&self, event: Event) {
        let mut current = self.0.borrow_mut();
        match (event, &*current) {
            (Event::Stage { name, done, total }, _) => {
                current.take();
                let bar = stage(name, done, total);
                // A log file gets no bars, so it gets a line for each stage.
                if bar.is_hidden() {
                    log!("{name}");
                }
                *current = Some(bar);
            }
            (Event::Advance { steps, loss }, Some(bar)) => {
                bar.inc(steps as u64);
                if let Some(loss) = loss {
                    bar.set_message(format!("loss {loss:.3}"));
                }
            }
            (Event::Advance { .. }, None) => {}
            (Event::Note(text), bar) => say(bar, &text),
            (Event::Warning(text), bar) => say(bar, &format!("warning: {text}")),
            (Event::Fallback(error), bar) => {
                let error = error.to_string();
                let cause = error.split("\nhint: ").next().unwrap_or_default();
                say(
                    bar,
                    &format!("warning: going on with the CPU, because the GPU failed: {cause}"),
                )
            }
        }
    }
}

fn say(bar: &Option<ProgressBar>, text: &str) {
    bar.clone()
        .unwrap_or_else(ProgressBar::hidden)
        .suspend(|| log!("{}", printable(&with_flags(text))));
}

fn stage(name: &'static str, done: usize, total: usize) -> ProgressBar {
    let (template, finish) = match total {
        0 => ("{prefix:>12} {spinner} {elapsed}", ProgressFinish::AndClear),
        _ => (
            "{prefix:>12} [{bar:30}] {pos}/{len} {elapsed}, {eta} left {msg}",
            ProgressFinish::Abandon,
        ),
    };
    let style = ProgressStyle::with_template(template)
        .expect("the templates are valid")
        .progress_chars("=> ");
    let bar =
        ProgressBar::new(total as u64).with_style(style).with_prefix(name).with_finish(finish);
    bar.set_position(done as u64);
    bar.reset_eta();
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}
