//! `ssafl export`

use std::path::PathBuf;

use crate::pipeline::Model;

use crate::cli::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, its model file, or builtin for the model that learned from simulation.
    run: PathBuf,
    /// Where to write the network, from its input to the classes' probabilities.
    #[arg(long, value_name = "FILE")]
    onnx: PathBuf,
    /// Where each site has its own model, whose to export.
    #[arg(long)]
    site: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(Args { run, onnx, site, output }: Args) -> anyhow::Result<()> {
    let model = site.as_deref().into_iter().fold(Model::open(run)?, Model::of_site);
    output.write(&onnx, || Ok(model.to_onnx()?))
}
