//! `ssafl bench kernels`

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use crate::bench::{self, KernelTime};
use crate::kernels::Ceilings;
use anyhow::{Context, Result, ensure};

use super::Network;
use crate::cli::device::Device;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    network: Network,
    /// Only kernels whose name contains this, such as depthwise or adam.
    #[arg(long, value_name = "NAME", default_value = "")]
    filter: String,
    /// Times this many variants of each kernel, in place of the chosen one.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    variants: Option<u8>,
    /// An earlier run's JSON, to show each kernel's gain over.
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Writes a roofline plot.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Prints a JSON list.
    #[arg(long)]
    json: bool,
}

fn read_baseline(path: &Path) -> Result<Vec<KernelTime>> {
    let read = || Ok::<_, anyhow::Error>(serde_json::from_slice(&std::fs::read(path)?)?);
    read()
        .with_context(|| format!("{} is no output of `ssafl bench kernels --json`", path.display()))
}

pub fn run(args: Args, device: &Device) -> Result<()> {
    let baseline = args.baseline.as_deref().map(read_baseline).transpose()?.unwrap_or_default();
    let gpu = device.gpu()?;
    let ceilings = gpu.ceilings()?;
    let (workload, breadth) = (args.network.workload(), args.variants.map(usize::from));
    let times = bench::kernels(&gpu, workload, &args.filter.to_lowercase(), breadth, ceilings)?;
    ensure!(
        !times.is_empty(),
        "no kernel's name contains {:?}\nhint: leave --filter out to see them all",
        args.filter
    );
    let speedup = |time: &KernelTime| {
        let same =
            baseline.iter().filter(|old| (&old.kernel, &old.shape) == (&time.kernel, &time.shape));
        same.map(|old| old.median_us / time.median_us).reduce(f64::min)
    };
    let mut out = stdout().lock();
    if args.json {
        let row = |time| {
            let mut row = serde_json::json!(time);
            row["speedup"] = speedup(time).into();
            row
        };
        writeln!(out, "{:#}", serde_json::Value::from_iter(times.iter().map(row)))?;
    } else {
        let Ceilings { gbps, gflops, dispatch_micros } = ceilings;
        writeln!(
            out,
            "{}, on {} {}",
            args.network.title(device),
            times[0].adapter,
            times[0].driver
        )?;
        writeln!(
            out,
            "ceilings: copy {gbps:.1} GB/s, multiply-add {gflops:.0} GFLOP/s, dispatch {dispatch_micros:.1} µs\n"
        )?;
        let gain = if baseline.is_empty() { "" } else { " speedup" };
        writeln!(out, "{:>9} spread    GB/s GFLOP/s roofline{gain}  kernel, shape, variant", "µs")?;
        for time @ KernelTime { kernel, variant, shape, median_us, gbps, gflops, .. } in &times {
            let [spread, share] = [time.spread, time.roofline_share].map(|share| 100.0 * share);
            let gain = speedup(time).map_or(" ".repeat(gain.len()), |gain| format!("{gain:7.2}x"));
            writeln!(
                out,
                "{median_us:9.1} {spread:5.0}% {gbps:7.1} {gflops:7.0} {share:7.0}%{gain}  {kernel}, {shape}, {variant}"
            )?;
        }
    }
    let Some(path) = args.html else { return Ok(()) };
    std::fs::write(&path, bench::roofline(&times, ceilings))
        .with_context(|| format!("cannot write {}", path.display()))
}
