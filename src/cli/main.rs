//! The `ssafl` command: each subcommand parses, calls the library and prints.

mod bench;
mod compare;
mod console;
mod demo;
mod device;
mod devices;
mod diagnose;
mod evaluate;
mod examples;
mod export;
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
mod training;
mod watch;
mod weights;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use ssafl::error::Error;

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
    /// Fetches the pretrained backbone, to carry into a closed network.
    Weights(weights::Args),
    /// Lists the graphics adapters, the best first, and the CPU.
    Devices(devices::Args),
    /// Checks every kernel on the chosen adapter against the CPU.
    Selftest,
    /// Measures speed.
    #[command(subcommand)]
    Bench(bench::Command),
    /// Prints a shell's completion script.
    Completions { shell: clap_complete::Shell },
}

fn run(Cli { command, device, threads }: Cli) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0).into()).build_global()?;
    match command {
        Command::Demo(args) => demo::run(args, &device),
        Command::Synth(args) => synth::run(args),
        Command::Train(args) => train::run(args, &device),
        Command::Evaluate(args) => evaluate::run(args, &device),
        Command::Diagnose(args) => diagnose::run(args, &device),
        Command::Compare(args) => compare::run(args, &device),
        Command::Export(args) => export::run(args),
        Command::Inspect(args) => inspect::run(args),
        #[cfg(feature = "fleet")]
        Command::Fleet(command) => fleet::run(command, &device),
        Command::Weights(args) => weights::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Selftest => selftest::run(&device),
        Command::Bench(command) => bench::run(command, &device),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ssafl", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}

fn main() -> ExitCode {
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
    eprintln!("error: {}", text::printable(&format!("{error:#}")));
    ExitCode::from(if let Some(Error::Stopped) = error.downcast_ref() { 130 } else { 1 })
}
