//! `--device`.

use anyhow::{Result, bail};
use ssafl::gpu::{self, Gpu, Options};

/// Opens the chosen adapter and says which it is.
pub fn open(choice: &str) -> Result<Gpu> {
    let adapter = match choice.to_lowercase().as_str() {
        "auto" | "gpu" => gpu::choose(None)?,
        "cpu" => bail!(
            "this release has no CPU executor\nhint: without a GPU, install Mesa's lavapipe \
             (Debian and Ubuntu: mesa-vulkan-drivers) and pass --device gpu"
        ),
        _ => gpu::choose(Some(choice))?,
    };
    let software = if adapter.is_software() { ", a software driver" } else { "" };
    eprintln!("device: {} on {}{software}", adapter.name(), adapter.backend());
    Ok(Gpu::open(adapter, Options::default())?)
}
