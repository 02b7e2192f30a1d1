//! `ssafl train-builtin`

use std::path::PathBuf;

use crate::builtin::{STEPS, Training};
use crate::cli::console::shown;
use crate::cli::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the model. The file stands wherever a RUN does.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[arg(long, value_name = "N", default_value_t = STEPS)]
    steps: usize,
    /// Goes on from an earlier such file, and not from ImageNet. With --steps 0, only calibrates.
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, device: &crate::cli::device::Device) -> anyhow::Result<()> {
    let (device, steps, from) =
        (crate::cli::device::open(device)?, args.steps, args.from.as_deref());
    args.output.write(&args.out, || {
        Ok(shown(|watcher| {
            device
                .run(watcher, |executor, watcher| Training { executor, steps, from, watcher }.run())
        })?)
    })
}
