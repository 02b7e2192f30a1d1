//! `ssafl bench`

mod job;
mod kernels;
mod model;

use crate::bench::Workload;
use crate::kernels::{Backbone, Tuning};

use crate::cli::device::Device;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Samples a second for inference, and for training the whole network.
    Model(model::Args),
    /// Each kernel's time at the network's shapes, against the device's measured limits.
    Kernels(kernels::Args),
}

#[derive(clap::Args)]
struct Network {
    #[arg(long, default_value = "small")]
    backbone: Backbone,
    /// The input's height and width.
    #[arg(long, default_value = "128x128", value_parser = shape)]
    shape: [usize; 2],
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=4096))]
    batch: u16,
}

impl Network {
    fn workload(&self) -> Workload {
        Workload { backbone: self.backbone, shape: self.shape, batch: self.batch.into() }
    }

    fn title(&self, device: &Device) -> String {
        let Self { backbone, shape: [height, width], batch } = self;
        format!("MobileNetV3-{backbone:?}, {height}×{width}, batch {batch}, {}", device.precision)
    }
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

pub fn run(command: Command, device: &Device) -> anyhow::Result<()> {
    // A figure must never be the CPU's by surprise.
    let mut device = device.auto_as("gpu");
    if let Command::Model(model::Args { job: true, json, .. }) = command {
        return job::run(&device, json);
    }
    if device.tuning == Tuning::Auto {
        device.tuning = Tuning::Quick;
    }
    let device = &device;
    match command {
        Command::Model(args) => model::run(args, device),
        Command::Kernels(args) => kernels::run(args, device),
    }
}
