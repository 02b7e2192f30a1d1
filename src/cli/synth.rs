//! `ssafl synth`

use std::io::{Write, stdout};
use std::path::PathBuf;

use crate::data::{self, Recording, UNLABELED, simulator};
use crate::watcher::Event;
use anyhow::{Context, ensure};

use crate::cli::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder. The paper's fleet takes 870 MB.
    data: PathBuf,
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// The share of recordings that keep their label.
    #[arg(long, default_value_t = 0.5)]
    labeled: f32,
    /// Instead of the paper's fleet, N other recordings of each site and class, all labelled.
    #[arg(long, value_name = "N", conflicts_with = "labeled", value_parser = clap::value_parser!(u16).range(1..))]
    balanced: Option<u16>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (place, seed) = (args.data.display(), args.seed.into());
    ensure!((0.0..=1.0).contains(&args.labeled), "--labeled is a share from 0 to 1");
    let occupied = args.data.read_dir().is_ok_and(|mut inside| inside.next().is_some());
    ensure!(
        !occupied,
        "{place}: is not empty\nhint: simulated recordings need a folder of their own"
    );
    let entries = match args.balanced {
        Some(count) => simulator::balanced(seed, count.into()),
        None => simulator::fleet(seed, args.labeled),
    };
    let console = Console::default();
    console.show(Event::Stage { name: "writing", done: 0, total: entries.len() });
    for entry in &entries {
        let folder = args.data.join(&entry.site).join(entry.class.as_deref().unwrap_or(UNLABELED));
        std::fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
        if let Recording::Sequence(sequence) = entry.source.load()? {
            data::write_npy(&folder.join(format!("{}.npy", entry.source.name())), &sequence)?;
        }
        console.show(Event::Advance { steps: 1, loss: None });
    }
    drop(console);
    Ok(writeln!(stdout(), "wrote {} simulated recordings to {place}", entries.len())?)
}
