//! `ssafl bench model`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use crate::bench::{self, Job, Profile, StepTime, Throughput};
use crate::kernels::{Adapter, Choices, Plan};
use anyhow::{Result, ensure};
use serde_json::json;

use super::Network;
use crate::cli::device::{self, Device};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    network: Network,
    /// About how long to time each job.
    #[arg(long, default_value_t = 3.0, value_parser = seconds)]
    seconds: f64,
    /// Also times the paper's pretraining step.
    #[arg(long)]
    pretraining: bool,
    /// Times this job alone.
    #[arg(long, conflicts_with_all = ["pretraining", "dump", "job"])]
    only: Option<Job>,
    /// Lists each layer's time, bytes and dispatches, in all three jobs.
    #[arg(long)]
    profile: bool,
    /// Runs nothing, and writes the adapter's untuned plans and their shaders into this folder.
    #[arg(long, value_name = "DIR", conflicts_with_all = ["profile", "json", "seconds"])]
    dump: Option<PathBuf>,
    /// Times the default training instead, on simulated recordings: each stage, and a step.
    #[arg(long, conflicts_with_all = ["Network", "seconds", "pretraining", "profile", "dump"])]
    pub job: bool,
    /// Prints a JSON object.
    #[arg(long)]
    pub json: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=3600.0).contains(it)).ok_or("expected 0 to 3600")
}

pub fn run(args: Args, device: &Device) -> Result<()> {
    if let Some(folder) = &args.dump {
        let (target, workload) = (*device.gpu()?.target(), args.network.workload());
        let jobs = [("train", Job::Train), ("infer", Job::Infer), ("pretrain", Job::Pretrain)];
        for (name, job) in jobs.into_iter().take(2 + usize::from(args.pretraining)) {
            let plan =
                Plan::new(&workload.graph(job)?, workload.capacity(job), target, &Choices::new())?;
            bench::dump(folder, name, &[plan])?;
        }
        return Ok(());
    }
    let executor = device::open(device)?;
    let adapter = executor.adapter();
    ensure!(
        adapter.is_some() || !args.profile,
        "the CPU executor has no profile by layer\nhint: pass --device gpu"
    );
    let (workload, time) = (args.network.workload(), Duration::from_secs_f64(args.seconds));
    let measure = |job| bench::model(executor.executor(), workload, job, time, args.profile);
    let if_wanted = |job| {
        let usual = job != Job::Pretrain || args.pretraining || args.profile;
        args.only.map_or(usual, |only| only == job).then(|| measure(job)).transpose()
    };
    let (train, infer, pretrain) =
        (if_wanted(Job::Train)?, if_wanted(Job::Infer)?, if_wanted(Job::Pretrain)?);
    let (driver, mut out) = (adapter.map(Adapter::driver), stdout().lock());
    if args.json {
        let [train, infer, pretrain] = [&train, &infer, &pretrain].map(Option::as_ref);
        let all = json!({
            "adapter": executor.name(),
            "driver": driver,
            "software": adapter.is_some_and(Adapter::is_software),
            "precision": device.precision.to_string(),
            "infer_per_s": infer.map(|it| it.per_s),
            "train_per_s": train.map(|it| it.per_s),
            "pretrain_per_s": pretrain.map(|it| it.per_s),
            "dispatches": train.map(|it| it.dispatches),
            "infer_dispatches": infer.map(|it| it.dispatches),
            "peak_bytes": train.map(|it| it.bytes),
            "first_step_s": train.map(|it| it.first_step_s),
            "encode_ms": train.and_then(|it| it.encode_ms).filter(|_| adapter.is_some()),
            "profile": args.profile.then(|| json!({
                "train": train.map(|it| &it.profile),
                "infer": infer.map(|it| &it.profile),
                "pretrain": pretrain.map(|it| &it.profile),
            })),
        });
        return Ok(writeln!(out, "{all:#}")?);
    }
    let jobs = [("inference", infer), ("training", train), ("pretraining", pretrain)];
    let jobs: Vec<_> = jobs.iter().filter_map(|(name, job)| Some((name, job.as_ref()?))).collect();
    for (name, profile) in jobs.iter().filter_map(|(name, job)| Some((name, job.profile.as_ref()?)))
    {
        print_profile(&mut out, name, profile)?;
    }
    writeln!(out, "{}", args.network.title(device))?;
    writeln!(out, "device       {} {}", executor.name(), driver.unwrap_or_default())?;
    for (name, Throughput { per_s, dispatches, bytes, first_step_s, encode_ms, .. }) in jobs {
        write!(
            out,
            "{name:12} {per_s:.1} samples/s, {dispatches} dispatches, {} MiB",
            bytes >> 20
        )?;
        if let Some(encode_ms) = encode_ms.filter(|_| adapter.is_some()) {
            write!(out, ", queued in {encode_ms:.2} ms")?;
        }
        writeln!(out, ", first done after {first_step_s:.2} s")?;
    }
    Ok(())
}

fn print_profile(out: &mut impl Write, job: &str, profile: &Profile) -> Result<()> {
    writeln!(
        out,
        "{job:26} {:>9} {:>8} {:>7} {:>7} {:>5}  kernel, shape, variant",
        "µs", "MB", "GB/s", "GFLOP/s", "disp."
    )?;
    for StepTime { layer, kernel, shape, variant, dispatches, median_us, bytes, flops } in
        &profile.steps
    {
        let [gbps, gflops] = [bytes, flops].map(|&amount| amount as f64 / median_us / 1e3);
        let megabytes = *bytes as f64 / 1e6;
        writeln!(
            out,
            "{layer:26} {median_us:9.1} {megabytes:8.2} {gbps:7.1} {gflops:7.0} {dispatches:5}  {kernel}, {shape}, {variant}"
        )?;
    }
    let total: f64 = profile.steps.iter().map(|step| step.median_us).sum();
    let traffic = profile.traffic;
    Ok(writeln!(
        out,
        "{:26} {total:9.1}  traffic is {traffic:.2}x the convolutions' outputs\n",
        "total"
    )?)
}
