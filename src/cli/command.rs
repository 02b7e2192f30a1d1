//! The subcommands, and how a failure ends the process.

use std::io::Write;
use std::process::ExitCode;

#[cfg(feature = "fleet")]
use super::fleet;
use super::{
    bench, compare, demo, device, devices, diagnose, evaluate, examples, export, flags, inspect,
    selftest, synth, text, train, train_builtin, watch, weights,
};
use crate::error::Error;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Trains one partial-discharge model across substations, from few labels and on any GPU.
#[derive(Parser)]
#[command(name = "ssafl", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    device: device::Device,
    /// Threads for the CPU's work; results do not depend on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Simulates four sites, trains on them and scores the model.
    Demo(demo::Args),
    /// Writes simulated recordings as a data folder.
    Synth(synth::Args),
    /// Trains on a data folder, with all sites in this process.
    Train(train::Args),
    /// Scores a run's model on labelled recordings.
    Evaluate(evaluate::Args),
    /// Names the class of each recording.
    Diagnose(diagnose::Args),
    /// Diagnoses recordings as they arrive in a folder, and tells when a sensor changes.
    Watch(watch::Args),
    /// Compares the paper's six methods, the default and two baselines.
    Compare(compare::Args),
    /// Writes a run's model as an ONNX file.
    Export(export::Args),
    /// Shows what is read from recordings, and how.
    Inspect(inspect::Args),
    /// Federates between machines.
    #[cfg(feature = "fleet")]
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Fetches the ImageNet backbone, to carry into a closed network.
    Weights(weights::Args),
    /// Trains the built-in model again, on simulated recordings.
    TrainBuiltin(train_builtin::Args),
    /// Lists the graphics adapters, the best first, and the CPU.
    Devices(devices::Args),
    /// Checks every kernel on the chosen adapter against the CPU.
    Selftest(selftest::Args),
    /// Measures speed.
    #[command(subcommand)]
    Bench(bench::Command),
    /// Prints a shell's completion script.
    Completions { shell: clap_complete::Shell },
}

fn run(Cli { command, device, threads }: Cli) -> anyhow::Result<()> {
    // As one of the pool, this thread need not sleep and be woken for each small batch.
    let pool = rayon::ThreadPoolBuilder::new().use_current_thread();
    pool.num_threads(threads.unwrap_or(0).into()).build_global()?;
    match command {
        Command::Demo(args) => demo::run(args, &device),
        Command::Synth(args) => synth::run(args),
        Command::Train(args) => train::run(args, &device),
        Command::Evaluate(args) => evaluate::run(args, &device),
        Command::Diagnose(args) => diagnose::run(args, &device),
        Command::Watch(args) => watch::run(args, &device),
        Command::Compare(args) => compare::run(args, &device),
        Command::Export(args) => export::run(args),
        Command::Inspect(args) => inspect::run(args),
        #[cfg(feature = "fleet")]
        Command::Fleet(command) => fleet::run(command, &device),
        Command::Weights(args) => weights::run(args),
        Command::TrainBuiltin(args) => train_builtin::run(args, &device),
        Command::Devices(args) => devices::run(args),
        Command::Selftest(args) => selftest::run(args, &device),
        Command::Bench(command) => bench::run(command, &device),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ssafl", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let matches = examples::with_examples(Cli::command(), "").get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let Err(error) = run(cli) else { return ExitCode::SUCCESS };
    // The reader, such as `head`, has all that it wants.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    if let Some(alarm) = error.downcast_ref::<diagnose::Alarm>() {
        log!("{alarm}");
        return ExitCode::from(3);
    }
    log!("error: {}", text::printable(&flags::with_flags(&format!("{error:#}"))));
    ExitCode::from(if let Some(Error::Stopped) = error.downcast_ref() { 130 } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &clap::Command) {
        let help = command.get_after_help().unwrap().to_string();
        assert!(help.contains("ssafl"), "{} has no example", command.get_name());
        for line in help.lines().skip(1) {
            Cli::try_parse_from(line.split_whitespace())
                .map(drop)
                .unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        command.get_subcommands().for_each(check);
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        check(&examples::with_examples(Cli::command(), ""));
    }
}
