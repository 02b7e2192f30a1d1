//! Runs a user's program for each event, one at a time and beside the diagnoses. An event stays in
//! its outbox until the program has ended well.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::event::SensorEvent;
use super::store::{Outbox, Store};
use crate::error::{Error, Result};
use crate::watcher::Watcher;

/// A program that runs for longer is ended, and has failed.
const LONGEST_RUN: Duration = Duration::from_secs(60);
/// The wait after a failure doubles from the first to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(3600)];

struct Running {
    child: Child,
    number: u64,
    event: SensorEvent,
    began: Instant,
}

pub struct Alarms {
    program: PathBuf,
    running: Option<Running>,
    /// For each event on which it failed: when to try again, and how long that wait is.
    failed: HashMap<u64, (Instant, Duration)>,
}

fn is_program(path: &Path) -> bool {
    let may_run = |metadata: std::fs::Metadata| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
            return false;
        }
        metadata.is_file()
    };
    let with_extension = path.with_added_extension(std::env::consts::EXE_EXTENSION);
    [path, &with_extension].iter().any(|path| path.metadata().is_ok_and(may_run))
}

impl Alarms {
    /// Refuses a program that cannot be run, which would otherwise show only at the first alarm.
    pub fn new(program: &Path) -> Result<Self> {
        let folders = std::env::var_os("PATH").filter(|_| program.components().count() == 1);
        let on_path = folders.iter().flat_map(std::env::split_paths).map(|it| it.join(program));
        let mut places = on_path.chain([Path::new(".").join(program)]);
        let program = places.find(|path| is_program(path)).ok_or_else(|| {
            let hint = "give `Watch::on_alarm` the path of an executable file, without arguments; \
                        put a command line into a script";
            Error::at(program, "there is no such program, or it may not be run", hint)
        })?;
        Ok(Self { program, running: None, failed: HashMap::new() })
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Takes the result of a program that has ended.
    pub fn collect(&mut self, store: &Store, watcher: Watcher) -> Result<()> {
        let Some(mut running) = self.running.take() else { return Ok(()) };
        let failure = match running.child.try_wait() {
            Ok(Some(status)) if status.success() => {
                self.failed.remove(&running.number);
                return store.delivered(Outbox::PROGRAM, &[running.number]);
            }
            Ok(None) if running.began.elapsed() < LONGEST_RUN => {
                self.running = Some(running);
                return Ok(());
            }
            Ok(None) => {
                let _ = running.child.kill().and_then(|()| running.child.wait());
                format!("it ran for over {} s", LONGEST_RUN.as_secs())
            }
            Ok(Some(status)) => status.to_string(),
            Err(error) => error.to_string(),
        };
        self.fail(running.number, &running.event, &failure, watcher);
        Ok(())
    }

    /// Starts the program on the earliest event that is due, unless it is running.
    pub fn start(&mut self, store: &Store, watcher: Watcher) -> Result<()> {
        while self.running.is_none() {
            let now = Instant::now();
            let is_due = |number| self.failed.get(&number).is_none_or(|&(due, _)| due <= now);
            let Some((number, event)) = store.events(Outbox::PROGRAM, 1, is_due)?.pop() else {
                break;
            };
            match self.spawn(&event) {
                Ok(child) => self.running = Some(Running { child, number, event, began: now }),
                Err(error) => self.fail(number, &event, &error.to_string(), watcher),
            }
        }
        Ok(())
    }

    fn spawn(&self, event: &SensorEvent) -> io::Result<Child> {
        let line = serde_json::to_string(event)? + "\n";
        // What it prints must not get among the answers.
        let mut child =
            Command::new(&self.program).stdin(Stdio::piped()).stdout(io::stderr()).spawn()?;
        // It need not read its input: only its exit code counts.
        let _ = child.stdin.take().expect("it is piped").write_all(line.as_bytes());
        Ok(child)
    }

    fn fail(&mut self, number: u64, event: &SensorEvent, cause: &str, watcher: Watcher) {
        let wait = self.failed.get(&number).map_or(RETRY[0], |&(_, wait)| RETRY[1].min(2 * wait));
        self.failed.insert(number, (Instant::now() + wait, wait));
        watcher.warn(format!(
            "{} failed on {} of {} ({cause}); the event is kept, and is tried again in {} s",
            self.program.display(),
            event.event.name(),
            event.group,
            wait.as_secs()
        ));
    }
}
