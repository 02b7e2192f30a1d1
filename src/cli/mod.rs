//! The `ssafl` command: each subcommand parses, calls the library and prints.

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

mod weights;

pub use command::main;
