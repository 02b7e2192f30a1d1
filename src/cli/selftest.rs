//! `ssafl selftest`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

use crate::kernels::{Check, Precision, Tuning, selftest, selftest_plans};
use anyhow::{Result, ensure};

use crate::cli::device::Device;

#[derive(clap::Args)]
pub struct Args {
    /// Runs nothing, and writes the plans and their shaders into this folder.
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Lists the checks that pass too.
    #[arg(long)]
    verbose: bool,
}

pub fn run(args: Args, device: &Device) -> Result<()> {
    let (device, began, mut out) =
        (Device { tuning: Tuning::None, ..device.clone() }, Instant::now(), stdout().lock());
    let gpu = device.gpu()?;
    if let Some(folder) = args.dump {
        return Ok(crate::bench::dump(&folder, "selftest", &selftest_plans(gpu.target()))?);
    }
    let (adapter, system) = (gpu.adapter(), (std::env::consts::OS, std::env::consts::ARCH));
    writeln!(out, "ssafl {} on {} {}", env!("CARGO_PKG_VERSION"), system.0, system.1)?;
    writeln!(out, "{}, {}, {}", adapter.name(), adapter.backend(), adapter.driver())?;
    let mut gpus = vec![gpu.clone()];
    // Nobody gains from f16 on a software driver, and it would double the wait.
    if device.precision == Precision::F32 && adapter.has_f16() && !adapter.is_software() {
        gpus.push(Device { precision: Precision::F16, ..device.clone() }.gpu()?);
    }
    let mut failures = 0;
    for gpu in &gpus {
        let checks = selftest(gpu)?;
        writeln!(out, "\n{:?}", gpu.target())?;
        for check @ Check { name, error, tolerance } in
            checks.iter().filter(|it| args.verbose || !it.passed())
        {
            let verdict = if check.passed() { "ok" } else { "FAILED" };
            match error {
                Ok(error) => {
                    writeln!(out, "{verdict} {name}: off by {error:.1e}, allowed {tolerance:.0e}")?
                }
                Err(error) => writeln!(out, "{verdict} {name}: {error}")?,
            }
            failures += usize::from(!check.passed());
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
