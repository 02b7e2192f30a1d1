//! `--device`.

use anyhow::Result;
use ssafl::cpu::Cpu;
use ssafl::gpu::{self, Adapter, Gpu, Options};
use ssafl::graph::Executor;

/// The adapter that `choice` names; none means the CPU executor.
pub fn adapter(choice: &str) -> Result<Option<&'static Adapter>> {
    Ok(match choice.to_lowercase().as_str() {
        "cpu" => None,
        "auto" => gpu::best_real(),
        "gpu" => Some(gpu::choose(None)?),
        _ => Some(gpu::choose(Some(choice))?),
    })
}

/// Opens the chosen device and says which it is.
pub fn open(choice: &str) -> Result<Box<dyn Executor>> {
    let Some(adapter) = adapter(choice)? else {
        eprintln!("device: {}", Cpu.name());
        return Ok(Box::new(Cpu));
    };
    let software = if adapter.is_software() { ", a software driver" } else { "" };
    eprintln!("device: {} on {}{software}", adapter.name(), adapter.backend());
    Ok(Box::new(Gpu::open(adapter, Options::default())?))
}

/// As [`open`], but `auto` takes the CPU for a job that it ends before a GPU would have started.
/// `cells` counts the network's input over all recordings.
pub fn open_for(choice: &str, cells: usize) -> Result<Box<dyn Executor>> {
    const SMALL_JOB: usize = 8 << 20;
    open(if choice.eq_ignore_ascii_case("auto") && cells < SMALL_JOB { "cpu" } else { choice })
}
