//! Whole runs on small data, through the library and the command line.

mod api;
mod builtin;
mod command_line;
mod compare;
mod failures;
mod federation;
mod files;
mod gpu_family;
mod instruments;
mod measurements;
mod nothing_lost;
mod passing;
#[cfg(unix)]
mod reports;
mod stored_models;
mod transfer;
mod verdicts;
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use assert_cmd::assert::{Assert, OutputAssertExt};
use serde_json::Value;
use ssafl::data::{self, Sequence};
use ssafl::kernels::{Gpu, GpuOptions, Random, Weights, find_adapter};
use ssafl::pipeline::{
    Dataset, Device, Error, Evaluation, Event, Model, Result, Settings, Start, Training, Watcher,
};
use tempfile::TempDir;

/// Every test has the same shapes, so that the driver compiles each shader once.
const SMALL: &str = "
pattern_size = [32, 32]
data.holdout = 0.25
pretrain = { rounds = 3, work = '2 steps', batch = 4 }
downstream = { rounds = 4, work = '2 steps', batch = 8 }
";

static GPU: LazyLock<Gpu> = LazyLock::new(|| open(GpuOptions::default()));

fn gpu() -> Device {
    GPU.clone().into()
}

fn devices() -> [Device; 2] {
    [Device::cpu(), gpu()]
}

fn open(options: GpuOptions) -> Gpu {
    Gpu::open(find_adapter(None).unwrap(), options).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Preset {
    Default,
    Paper,
}

fn settings(preset: Preset, changes: &str) -> Settings {
    let preset = if preset == Preset::Paper { Settings::paper() } else { Settings::default() };
    preset.with(SMALL).unwrap().with(changes).unwrap()
}

/// What a model's file holds.
#[derive(PartialEq)]
struct Stored {
    weights: Weights,
    description: Value,
}

/// Noise is weak pulses at any phase; corona is strong ones in a quarter of the cycle; and
/// floating is stronger ones in both half-cycles. A ramp is like none of them.
fn write_recording(path: &Path, class: &str, random: &mut Random) {
    let level = |cell: usize| match class {
        "corona" if cell % 32 < 8 && random.unit() < 0.3 => random.between(100.0, 160.0) as u8,
        "floating" if cell % 16 < 6 && random.unit() < 0.8 => random.between(40.0, 250.0) as u8,
        "ramp" if random.unit() < 0.8 => (20 + cell % 32 * 7 + random.below(8)) as u8,
        _ if random.unit() < 0.05 => random.between(1.0, 12.0) as u8,
        _ => 0,
    };
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    data::write_npy(
        path,
        &Sequence { cycles: 600, phases: 32, levels: (0..600 * 32).map(level).collect() },
    )
    .unwrap();
}

/// A folder with `data` in it, and room for runs.
struct Place(TempDir);

impl Place {
    fn with_sites(sites: &[&str]) -> Self {
        let (place, mut random) = (Self(TempDir::new().unwrap()), Random::new(1));
        for site in sites {
            for (folder, class) in
                [("corona", "corona"), ("noise", "noise"), ("unlabeled", "corona")]
            {
                for number in 0..8 {
                    write_recording(
                        &place.path(&format!("data/{site}/{folder}/{number}.npy")),
                        class,
                        &mut random,
                    );
                }
            }
        }
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// `count` recordings of a class, with their numbers in place of the `#` in `name`.
    fn record(&self, name: &str, class: &str, count: usize) {
        let mut random = Random::new(2).named(name);
        for number in 10..10 + count {
            write_recording(
                &self.path(&name.replace('#', &number.to_string())),
                class,
                &mut random,
            );
        }
    }

    fn ssafl(&self, line: &str) -> Command {
        self.write("small.toml", SMALL);
        let mut command = Command::new(env!("CARGO_BIN_EXE_ssafl"));
        command.current_dir(self.0.path()).args(line.split(' '));
        command
    }

    fn run(
        &self,
        device: &Device,
        settings: &Settings,
        name: &str,
        start: Start,
        watcher: Watcher,
    ) -> Result<Option<Evaluation>> {
        let data = &Dataset::load(self.path("data"), settings)?;
        Training { data, settings, out: &self.path(name), start, watcher }.run(device)
    }

    fn train_on(&self, device: &Device, settings: &Settings, name: &str) -> Stored {
        self.run(device, settings, name, Start::Overwrite, Watcher::NONE).unwrap();
        self.model(name)
    }

    fn train(&self, settings: &Settings, name: &str) -> Stored {
        self.train_on(&Device::cpu(), settings, name)
    }

    fn model(&self, run: &str) -> Stored {
        let (weights, description) =
            ssafl::weights::load(&self.path(run).join("model.safetensors")).unwrap();
        Stored { weights, description }
    }

    /// Each recording's part in a run, by its fingerprint.
    fn parts(&self, run: &str) -> BTreeMap<String, Value> {
        let listed = self.lines(&format!("{run}/recordings.jsonl")).into_iter();
        listed.map(|line| (line["fingerprint"].to_string(), line["part"].clone())).collect()
    }

    fn trained_on(&self, run: &str) -> usize {
        self.parts(run).values().filter(|part| *part == "train").count()
    }

    fn metrics(&self, run: &str) -> Vec<Value> {
        self.lines(&format!("{run}/metrics.jsonl"))
    }

    fn lines(&self, name: &str) -> Vec<serde_json::Value> {
        let text = std::fs::read_to_string(self.path(name)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn json(assert: Assert) -> Value {
    serde_json::from_slice(&assert.get_output().stdout).unwrap()
}

fn says(assert: Assert, part: &str) -> Assert {
    let text = String::from_utf8_lossy(&assert.get_output().stderr);
    assert!(text.contains(part), "no {part:?} in {text}");
    assert
}

/// True from its `limit`th call on.
fn after(limit: usize) -> impl Fn() -> bool {
    let calls = std::cell::Cell::new(0);
    move || calls.replace(calls.get() + 1) + 1 >= limit
}

fn builtin_weights() -> Weights {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("models/builtin.safetensors");
    ssafl::weights::read(&file).unwrap()
}

fn pretrained() -> Weights {
    ssafl::weights::pretrained(ssafl::kernels::Backbone::Small).unwrap()
}
