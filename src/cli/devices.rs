//! `ssafl devices`

use std::io::{Write, stdout};

use ssafl::gpu::{self, Adapter};

#[derive(clap::Args)]
pub struct Args {
    /// Prints a JSON list.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    gpu::choose(None)?;
    if args.json {
        let describe = |adapter: &Adapter| {
            serde_json::json!({
                "adapter": adapter.name(),
                "backend": adapter.backend(),
                "driver": adapter.driver(),
                "software": adapter.is_software(),
                "binding_limit": adapter.binding_limit(),
            })
        };
        return Ok(writeln!(
            stdout(),
            "{:#}",
            gpu::adapters().iter().map(describe).collect::<serde_json::Value>()
        )?);
    }
    for adapter in gpu::adapters() {
        let kind = if adapter.is_software() { "software" } else { "GPU" };
        let (backend, driver, limit) =
            (adapter.backend(), adapter.driver(), adapter.binding_limit() >> 20);
        writeln!(
            stdout(),
            "{}: {kind}, {backend}, {driver}, bindings up to {limit} MiB",
            adapter.name()
        )?;
    }
    Ok(())
}
