//! How to wait: in short pauses, and with a message now and then.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::watcher::Watcher;

/// For a transient failure.
pub const PAUSE_BEFORE_RETRY: Duration = Duration::from_millis(300);
/// How long a wait may go without a look at whether to stop.
pub const STOP_CHECK_EVERY: Duration = Duration::from_millis(100);

/// Says when a wait is worth a message: after five seconds, and then every minute.
pub struct Reminder(Instant);

impl Reminder {
    pub fn new() -> Self {
        Self(Instant::now() + Duration::from_secs(5))
    }

    pub fn is_due(&mut self) -> bool {
        let due = Instant::now() >= self.0;
        if due {
            self.0 = Instant::now() + Duration::from_secs(60);
        }
        due
    }
}

/// Between two questions about the same thing.
pub const POLLS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(1)];

/// Asks ever less often, and says now and then what for.
pub struct Wait {
    pause: Duration,
    reminder: Reminder,
}

impl Wait {
    pub fn new() -> Self {
        Self { pause: POLLS[0], reminder: Reminder::new() }
    }

    pub fn pause_for(&mut self, reason: &str, watcher: Watcher) -> Result<()> {
        if self.reminder.is_due() {
            watcher.note(format!("waiting for {reason}"));
        }
        std::thread::sleep(self.pause);
        self.pause = self.pause.mul_f32(1.3).min(POLLS[1]);
        watcher.go_on()
    }
}
