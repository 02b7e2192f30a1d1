//! The fastest variant of each step that has been measured, in this process or an earlier one.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use itertools::Itertools;

use crate::kernels::gpu::errors::lock;

/// The same in every run of one binary.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[derive(Clone, Copy)]
pub struct Measurement {
    /// How many variants it was allowed to try.
    pub breadth: u64,
    /// The winner's fingerprint, or 0 if no variant worked.
    pub variant: u64,
    pub nanos: u64,
}

type Table = BTreeMap<u64, Measurement>;

/// By a key of the step and the device.
pub struct Measurements {
    device: u64,
    file: Option<PathBuf>,
    cached: Table,
    in_use: Mutex<Table>,
}

impl Measurements {
    /// `device` stands for all that a measurement depends on but the step: the shaders' text too.
    pub fn new(cache: Option<&Path>, device: impl Hash) -> Self {
        let device = fingerprint(device);
        let file = cache.map(|folder| folder.join(format!("variants/{device:016x}.txt")));
        let text = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        Self { device, file, cached: parsed(&text.unwrap_or_default()), in_use: Mutex::default() }
    }

    /// What a program already uses stays, so that a resumed run rounds as it did before.
    pub fn recall(&self, step: u64, breadth: u64) -> Option<Measurement> {
        let (key, mut in_use) = (step ^ self.device, lock(&self.in_use));
        let cached = self.cached.get(&key).filter(|old| breadth > 0 && old.breadth >= breadth);
        let found = *in_use.get(&key).or(cached)?;
        in_use.insert(key, found);
        Some(found)
    }

    pub fn record(&self, step: u64, measurement: Measurement) {
        let key = step ^ self.device;
        lock(&self.in_use).insert(key, measurement);
        let append = |file: &Path| {
            file.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = std::fs::File::options().create(true).append(true).open(file)?;
            file.write_all(line((&key, &measurement)).as_bytes())
        };
        // Without a cache the next run only measures again.
        let _ = self.file.as_deref().map(append);
    }

    /// In the form that [`Self::reuse`] takes.
    pub fn in_use(&self) -> String {
        lock(&self.in_use).iter().map(line).collect()
    }

    pub fn reuse(&self, text: &str) {
        lock(&self.in_use).extend(parsed(text));
    }
}

fn line((key, Measurement { breadth, nanos, variant }): (&u64, &Measurement)) -> String {
    format!("{key} {breadth} {nanos} {variant}\n")
}

/// A damaged line is left out, or names a variant that no step offers.
fn parsed(text: &str) -> Table {
    let entry = |line: &str| {
        let [key, breadth, nanos, variant] =
            line.split(' ').map_while(|it| it.parse().ok()).collect_array()?;
        Some((key, Measurement { breadth, variant, nanos }))
    };
    text.lines().filter_map(entry).collect()
}
