//! `ssafl devices`

use std::io::{Write, stdout};

use crate::kernels::{Adapter, Cpu, Executor, adapters};

#[derive(clap::Args)]
pub struct Args {
    /// Prints a JSON list.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if adapters().is_empty() {
        log!("no graphics adapter; a GPU needs its Vulkan, Metal or DX12 driver");
    }
    if args.json {
        let describe = |adapter: &Adapter| {
            serde_json::json!({
                "adapter": adapter.name(),
                "backend": adapter.backend(),
                "driver": adapter.driver(),
                "software": adapter.is_software(),
                "binding_limit": adapter.binding_limit(),
            "lacks": adapter.lacks(),
            })
        };
        let cpu = serde_json::json!({ "adapter": Cpu.name(), "backend": "cpu", "software": false });
        let all: serde_json::Value = adapters().iter().map(describe).chain([cpu]).collect();
        return Ok(writeln!(stdout(), "{all:#}")?);
    }
    for adapter in adapters() {
        let kind = if adapter.is_software() { "software" } else { "GPU" };
        let unusable = adapter
            .lacks()
            .map(|what| format!("; not usable, as it does not offer {what}"))
            .unwrap_or_default();
        let (backend, driver, limit) =
            (adapter.backend(), adapter.driver(), adapter.binding_limit() >> 20);
        writeln!(
            stdout(),
            "{}: {kind}, {backend}, {driver}, bindings up to {limit} MiB{unusable}",
            adapter.name()
        )?;
    }
    Ok(writeln!(stdout(), "{}", Cpu.name())?)
}
