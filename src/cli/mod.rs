//! The `ssafl` command: each subcommand parses, calls the library and prints.

#![warn(
    clippy::print_stderr,
    reason = "`eprintln!` panics if the log is full or closed; use `log!`"
)]

/// A line on standard error. A log that cannot be written must not end the work.
macro_rules! log {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

mod answers;
mod bench;
mod command;
mod compare;
mod console;
mod demo;
mod device;
mod devices;
mod diagnose;
mod evaluate;
mod examples;
mod export;
mod flags;
#[cfg(feature = "fleet")]
mod fleet;
mod inspect;
mod json_list;
mod output;
mod recordings;
mod scores;
mod selftest;
mod synth;
mod text;
mod train;
mod train_builtin;
mod training;
mod watch;
mod weights;

pub use command::main;
