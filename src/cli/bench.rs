//! `ssafl bench`

use std::io::{Write, stdout};
use std::time::Duration;

use ssafl::gpu::Adapter;
use ssafl::model::Backbone;
use ssafl::train::benchmark;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Samples a second for inference, and for training the whole network.
    Model {
        #[arg(long, default_value = "small")]
        backbone: Backbone,
        /// The input's height and width.
        #[arg(long, default_value = "128x128", value_parser = shape)]
        shape: [usize; 2],
        #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=4096))]
        batch: u16,
        #[arg(long, default_value = "f32", value_parser = ["f32"])]
        precision: String,
        /// About how long to time inference, and training.
        #[arg(long, default_value_t = 3)]
        seconds: u16,
        /// Prints a JSON object.
        #[arg(long)]
        json: bool,
    },
}

fn shape(text: &str) -> Result<[usize; 2], &'static str> {
    match text
        .split_once(['x', 'X', '×'])
        .map(|(height, width)| (height.parse::<u16>(), width.parse::<u16>()))
    {
        Some((Ok(height @ 1..), Ok(width @ 1..))) => Ok([height.into(), width.into()]),
        _ => Err("expected HEIGHTxWIDTH, each from 1 to 65535"),
    }
}

pub fn run(command: Command, device: &str) -> anyhow::Result<()> {
    let Command::Model {
        backbone,
        shape: shape @ [height, width],
        batch,
        precision,
        seconds,
        json,
    } = command;
    // A figure must never be the CPU's by surprise.
    let device = if device.eq_ignore_ascii_case("auto") { "gpu" } else { device };
    let (adapter, executor) = (crate::device::adapter(device)?, crate::device::open(device)?);
    let measured =
        benchmark(&*executor, backbone, shape, batch.into(), Duration::from_secs(seconds.into()))?;
    let (driver, mut out) = (adapter.map(Adapter::driver), stdout());
    if json {
        let mut all = serde_json::json!(measured);
        all["adapter"] = executor.name().into();
        all["driver"] = driver.into();
        all["software"] = adapter.is_some_and(Adapter::is_software).into();
        return Ok(writeln!(out, "{all:#}")?);
    }
    writeln!(out, "MobileNetV3-{backbone:?}, {height}×{width}, batch {batch}, {precision}")?;
    writeln!(out, "device     {} {}", executor.name(), driver.unwrap_or_default())?;
    writeln!(
        out,
        "inference  {:.1} samples/s, {} dispatches",
        measured.infer_per_s, measured.infer_dispatches
    )?;
    let (rate, dispatches, memory) =
        (measured.train_per_s, measured.dispatches, measured.peak_bytes >> 20);
    Ok(writeln!(out, "training   {rate:.1} samples/s, {dispatches} dispatches, {memory} MiB")?)
}
