//! `cargo bench --bench model`: `ssafl bench model` for both backbones on the best adapter.

use std::time::Duration;

use ssafl::bench::{self, Job, Workload};
use ssafl::kernels::{Backbone, Gpu, GpuOptions, Tuning, find_adapter};
use ssafl::pipeline::Device;

fn main() -> ssafl::pipeline::Result<()> {
    let gpu = Gpu::open(
        find_adapter(None)?,
        GpuOptions { tuning: Tuning::Quick, ..Device::default_options() },
    )?;
    println!("{}, {}\n", gpu.adapter().name(), gpu.adapter().driver());
    println!("| Backbone | Input | Batch | Inference, samples/s | Training, samples/s | MiB |");
    println!("|---|---|---|---|---|---|");
    for backbone in [Backbone::Small, Backbone::Large] {
        for (shape @ [height, width], batch) in [([128, 128], 16), ([3600, 128], 4)] {
            let (workload, time) = (Workload { backbone, shape, batch }, Duration::from_secs(3));
            let infer = bench::model(&gpu, workload, Job::Infer, time, false)?.per_s;
            let train = bench::model(&gpu, workload, Job::Train, time, false)?;
            let (train, memory) = (train.per_s, train.bytes >> 20);
            println!(
                "| {backbone:?} | {height}×{width} | {batch} | {infer:.1} | {train:.1} | {memory} |"
            );
        }
    }
    Ok(())
}
