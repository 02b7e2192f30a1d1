//! `ssafl weights`

use std::path::PathBuf;

use crate::kernels::Backbone;
use crate::weights::pretrained_file;

use crate::cli::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Where to put them; pass this file to `train --weights`.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[arg(long, default_value = "small")]
    backbone: Backbone,
    #[command(flatten)]
    output: Output,
}

pub fn run(Args { out, backbone, output }: Args) -> anyhow::Result<()> {
    output.write(&out, || Ok(std::fs::read(pretrained_file(backbone)?)?))
}
