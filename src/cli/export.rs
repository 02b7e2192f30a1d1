//! `ssafl export`

use std::path::PathBuf;

use crate::run::RunFolder;

use crate::cli::output::Output;

#[derive(clap::Args)]
pub struct Args {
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
    let model = RunFolder::new(&run).model()?;
    output.write(&onnx, || Ok(crate::export::onnx(&model, site.as_deref())?))
}
