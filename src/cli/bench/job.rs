//! `ssafl bench model --job`

use std::io::{Write, stdout};

use anyhow::Result;

use crate::bench::{self, DeviceUse};
use crate::cli::device::{self, Device};
use crate::run::Settings;

pub fn run(device: &Device, json: bool) -> Result<()> {
    let (device, mut out) = (device::open(device)?, stdout().lock());
    let time = bench::job(device.executor(), &Settings::default(), usize::MAX)?;
    if json {
        return Ok(writeln!(
            out,
            "{:#}",
            serde_json::json!({ "adapter": device.name(), "job": time })
        )?);
    }
    writeln!(out, "Default training on the simulated fleet\n{:12} {}", "device", device.name())?;
    for (name, seconds) in time.stages.into_iter().chain([("in all", time.seconds)]) {
        writeln!(out, "{name:12} {seconds:.2} s")?;
    }
    write!(out, "{:12} {:.2} ms", "a step", time.step_ms)?;
    if let Some(DeviceUse {
        shaders,
        dispatches_a_step,
        uploads_a_step,
        reads_a_round,
        host_ms_a_step,
    }) = time.device
    {
        writeln!(
            out,
            ", {host_ms_a_step:.2} ms on the host, {dispatches_a_step:.1} dispatches, {uploads_a_step:.1} uploads"
        )?;
        write!(out, "{:12} {reads_a_round:.1} a round\n{:12} {shaders}", "reads", "shaders")?;
    }
    Ok(writeln!(out)?)
}
