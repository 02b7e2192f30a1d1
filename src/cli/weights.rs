//! `ssafl weights`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ssafl::model::{Backbone, pretrained_file};

#[derive(clap::Args)]
pub struct Args {
    /// Where to put them; pass this file to `train --weights`.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[arg(long, default_value = "small")]
    backbone: Backbone,
    /// Replaces an existing file.
    #[arg(long)]
    force: bool,
}

pub fn run(Args { out, backbone, force }: Args) -> Result<()> {
    ensure!(force || !out.exists(), "{} exists\nhint: pass --force to replace it", out.display());
    // Read first: `out` may be the cached file itself.
    let bytes = std::fs::read(pretrained_file(backbone)?)?;
    std::fs::write(&out, bytes).with_context(|| format!("cannot write {}", out.display()))
}
