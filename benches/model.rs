//! `cargo bench`: `ssafl bench model` for both backbones on the best adapter.

use std::time::Duration;

use ssafl::gpu::{self, Gpu, Options};
use ssafl::model::Backbone;
use ssafl::train::benchmark;

fn main() -> ssafl::error::Result<()> {
    let gpu = Gpu::open(gpu::choose(None)?, Options::default())?;
    println!("{}, {}\n", gpu.adapter().name(), gpu.adapter().driver());
    println!(
        "| Backbone | Input | Batch | Inference, samples/s | Training, samples/s | Training memory, MiB |"
    );
    println!("|---|---|---|---|---|---|");
    for backbone in [Backbone::Small, Backbone::Large] {
        for (shape @ [height, width], batch) in [([128, 128], 16), ([3600, 128], 4)] {
            let found = benchmark(&gpu, backbone, shape, batch, Duration::from_secs(3))?;
            let (infer, train, memory) =
                (found.infer_per_s, found.train_per_s, found.peak_bytes >> 20);
            println!(
                "| {backbone:?} | {height}×{width} | {batch} | {infer:.1} | {train:.1} | {memory} |"
            );
        }
    }
    Ok(())
}
