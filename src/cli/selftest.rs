//! `ssafl selftest`

use std::io::{Write, stdout};
use std::time::Instant;

use crate::bench::{Check, selftest};
use crate::kernels::Precision;
use anyhow::{Result, ensure};

use crate::cli::device::Device;

pub fn run(device: &Device) -> Result<()> {
    let (device, began, mut out) = (device.auto_as("gpu"), Instant::now(), stdout().lock());
    let gpu = device.untuned_gpu()?;
    let (adapter, system) = (gpu.adapter(), (std::env::consts::OS, std::env::consts::ARCH));
    writeln!(out, "ssafl {} on {} {}", env!("CARGO_PKG_VERSION"), system.0, system.1)?;
    writeln!(out, "{}, {}, {}", adapter.name(), adapter.backend(), adapter.driver())?;
    let mut gpus = vec![gpu.clone()];
    // Nobody gains from f16 on a software driver, and it would double the wait.
    if device.precision == Precision::F32 && adapter.has_f16() && !adapter.is_software() {
        gpus.push(Device { precision: Precision::F16, ..device.clone() }.untuned_gpu()?);
    }
    let mut failures = 0;
    for gpu in &gpus {
        let checks = selftest(gpu);
        writeln!(out, "\n{:?}", gpu.target())?;
        for Check { name, error, tolerance } in checks.iter().filter(|check| !check.passed()) {
            match error {
                Ok(error) => {
                    writeln!(out, "FAILED {name}: off by {error:.1e}, allowed {tolerance:.0e}")?
                }
                Err(error) => writeln!(out, "FAILED {name}: {error}")?,
            }
            failures += 1;
        }
        let errors = checks.iter().filter(|it| it.passed()).filter_map(|it| it.error.clone().ok());
        let (passed, worst) = (errors.clone().count(), errors.fold(0.0, f64::max));
        let (all, shaders) = (checks.len(), gpu.shaders());
        writeln!(
            out,
            "{passed} of {all} checks passed on {shaders} shaders, within {worst:.1e} of the CPU"
        )?;
    }
    writeln!(out, "\ndone in {:.0} s", began.elapsed().as_secs_f64())?;
    ensure!(
        failures == 0,
        "{failures} checks failed\nhint: report the output above; until then, pass --device cpu"
    );
    Ok(())
}
