//! `cargo bench --bench kernels [NAME]`: `ssafl bench kernels` on the best adapter.

use ssafl::bench::{self, KernelTime, Workload};
use ssafl::kernels::{Backbone, Gpu, GpuOptions, Tuning, find_adapter};
use ssafl::pipeline::Device;

fn main() -> ssafl::pipeline::Result<()> {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let gpu = Gpu::open(
        find_adapter(None)?,
        GpuOptions { tuning: Tuning::Quick, ..Device::default_options() },
    )?;
    let workload = Workload { backbone: Backbone::Small, shape: [128, 128], batch: 32 };
    let times = bench::kernels(&gpu, workload, &filter, None, gpu.ceilings()?)?;
    println!("{}, {}\n", gpu.adapter().name(), gpu.adapter().driver());
    println!("| Kernel | Shape | µs | Share of the roofline |\n|---|---|---|---|");
    for KernelTime { kernel, shape, median_us, roofline_share, .. } in times {
        println!("| {kernel} | {shape} | {median_us:.1} | {roofline_share:.2} |");
    }
    Ok(())
}
