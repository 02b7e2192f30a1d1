//! Progress bars and warnings on standard error.

use crate::cli::text::printable;
use std::cell::RefCell;
use std::time::Duration;

use crate::watcher::Event;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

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
                    eprintln!("{name}");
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
        }
    }
}

fn say(bar: &Option<ProgressBar>, text: &str) {
    bar.clone().unwrap_or_else(ProgressBar::hidden).suspend(|| eprintln!("{}", printable(text)));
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
