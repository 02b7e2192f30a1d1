//! The nats-server that the coordinator starts, and starts again if it dies or freezes.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::files::cannot_write;
use crate::fleet::setup::{CONFIG, Fleet};
use crate::watcher::Watcher;

const LOG: &str = "nats.log";
/// Debian installs it where only root's PATH looks.
const PROGRAMS: [&str; 2] = ["nats-server", "/usr/sbin/nats-server"];
/// A server that gives up this soon, this often in a row, will never run.
const HOPELESS: (Duration, usize) = (Duration::from_secs(30), 3);

/// A server that is out of reach this long after the first failure is frozen. It doubles with each
/// restart for this cause, in case the server needs long to start.
const FROZEN_AFTER: Duration = Duration::from_secs(10);

pub struct LocalServer {
    folder: PathBuf,
    child: Child,
    started: Instant,
    failures: usize,
    patience: Duration,
}

impl LocalServer {
    pub fn start(fleet: &Fleet) -> Result<Self> {
        let folder = fleet.server_folders().remove(0);
        Ok(Self {
            child: spawn(&folder)?,
            folder,
            started: Instant::now(),
            failures: 0,
            patience: FROZEN_AFTER,
        })
    }

    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        (self.child, self.started) = (spawn(&self.folder)?, Instant::now());
        Ok(())
    }

    /// `unreachable` is since when the server has not answered.
    pub fn keep_alive(&mut self, unreachable: Option<Instant>, watcher: Watcher) -> Result<()> {
        let Ok(Some(status)) = self.child.try_wait() else {
            let Some(since) = unreachable else {
                self.patience = FROZEN_AFTER;
                return Ok(());
            };
            if since.max(self.started).elapsed() < self.patience {
                return Ok(());
            }
            watcher.warn("nats-server does not answer; starting it again");
            self.patience *= 2;
            return self.restart();
        };
        let gave_up = status.code().is_some() && self.started.elapsed() < HOPELESS.0;
        self.failures = if gave_up { self.failures + 1 } else { 0 };
        let log = std::fs::read_to_string(self.folder.join(LOG)).unwrap_or_default();
        let last_line = log.lines().last().unwrap_or_default();
        if self.failures >= HOPELESS.1 {
            let hint = "check that the port is free and that the host is an address of this machine \
                        (else make the fleet with another `listen` address), or name a running server in `servers`";
            return Err(Error::invalid(format!("nats-server does not start: {last_line}"), hint));
        }
        watcher.warn(format!("nats-server ended ({status}); starting it again"));
        self.restart()
    }

    /// Its store survives a kill, and sites keep their updates anyway.
    fn stop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for LocalServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn spawn(folder: &std::path::Path) -> Result<Child> {
    let log = folder.join(LOG);
    let mut cause = ErrorKind::NotFound.into();
    for program in PROGRAMS {
        let mut command = Command::new(program);
        command.args(["-c", CONFIG, "-P", "nats.pid"]).current_dir(folder);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(File::create(&log).map_err(cannot_write(&log))?);
        #[cfg(target_os = "linux")]
        end_with_this_thread(&mut command);
        match command.spawn() {
            Ok(child) => return Ok(child),
            Err(error) => cause = error,
        }
    }
    let hint = "install it (Debian and Ubuntu: apt-get install nats-server), or name a running server in `servers`";
    Err(Error::invalid(format!("cannot start nats-server: {cause}"), hint))
}

/// Otherwise a killed coordinator would leave its server behind, holding the port.
#[cfg(target_os = "linux")]
fn end_with_this_thread(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    // SAFETY: prctl is a plain system call, which may be made between fork and exec.
    unsafe {
        command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
}
