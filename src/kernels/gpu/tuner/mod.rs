//! Picks a GPU's kernel variants by measuring them, checks the winners against the CPU, and
//! remembers them.

mod search;
mod trial;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::search::{Effort, search};
pub use self::trial::{Step, Trial, tolerance};
use crate::kernels::gpu::{Choices, Chooser, Gpu, KernelFamily};
use crate::kernels::graph::{DeviceError, Executor, Graph, Op};

/// How long a new network, input or batch size is measured for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Tuning {
    /// Not at all: the most fused kernels, with estimated tiles.
    None,
    /// A few variants of each step, for some seconds.
    #[default]
    Quick,
    /// Many variants, for up to a few minutes.
    Thorough,
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    measuring: Tuning,
    choices: Choices,
}

pub struct Tuner {
    measuring: Tuning,
    /// Where choices are kept between runs.
    folder: Option<PathBuf>,
    /// Called before each measurement.
    announce: fn(),
    /// By [`key`].
    chosen: Mutex<BTreeMap<String, Choices>>,
}

impl Tuner {
    pub fn new(measuring: Tuning, folder: Option<PathBuf>, announce: fn()) -> Self {
        Self { measuring, folder, announce, chosen: Mutex::default() }
    }

    /// With the user's cache.
    pub fn cached(measuring: Tuning, announce: fn()) -> Self {
        Self::new(measuring, crate::cache::folder().map(|cache| cache.join("variants")), announce)
    }

    fn chosen(&self) -> MutexGuard<'_, BTreeMap<String, Choices>> {
        self.chosen.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn recall_or_measure(
        &self,
        key: &str,
        measure: impl FnOnce(Effort) -> Result<Choices, DeviceError>,
    ) -> Result<Choices, DeviceError> {
        let (breadth, seconds) = match self.measuring {
            Tuning::None => return Ok(Choices::new()),
            Tuning::Quick => (6, 5),
            Tuning::Thorough => (24, 60),
        };
        let path = self.folder.as_ref().map(|folder| folder.join(format!("{key}.json")));
        let read = |path| serde_json::from_slice::<Remembered>(&std::fs::read(path).ok()?).ok();
        if let Some(old) =
            path.as_ref().and_then(read).filter(|old| old.measuring >= self.measuring)
        {
            return Ok(old.choices);
        }
        (self.announce)();
        let choices = measure(Effort { breadth, patience: Duration::from_secs(seconds) })?;
        let new = Remembered { measuring: self.measuring, choices };
        if let Some(path) = &path {
            // Without a cache the next run only measures again.
            let _ = crate::files::replace(path, serde_json::json!(new).to_string().as_bytes());
        }
        Ok(new.choices)
    }
}

/// Stands for everything that a measurement depends on.
fn key(gpu: &Gpu, graph: &Graph, capacity: usize) -> String {
    let (version, target) = (env!("CARGO_PKG_VERSION"), gpu.target());
    let all = format!("{version} {} {target:?} {capacity} {graph:?}", gpu.arithmetic());
    hex::encode(&Sha256::digest(all)[..12])
}

impl Chooser for Tuner {
    fn choose(&self, gpu: &Gpu, graph: &Graph, capacity: usize) -> Result<Choices, DeviceError> {
        if gpu.target().tuning == KernelFamily::Software || !graph.ops.iter().any(Op::is_layer) {
            return Ok(Choices::new());
        }
        let key = key(gpu, graph, capacity);
        if let Some(choices) = self.chosen().get(&key) {
            return Ok(choices.clone());
        }
        let choices =
            self.recall_or_measure(&key, |effort| search(gpu, graph, capacity, effort))?;
        self.chosen().insert(key, choices.clone());
        Ok(choices)
    }

    fn choices(&self) -> String {
        serde_json::json!(*self.chosen()).to_string()
    }

    fn reuse(&self, choices: &str) {
        let earlier: BTreeMap<_, _> = serde_json::from_str(choices).unwrap_or_default();
        self.chosen().extend(earlier);
    }
}
