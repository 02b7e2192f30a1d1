//! Training with all sites in this process.

use std::path::Path;

use super::Device;
use crate::data::Input;
use crate::diagnose::Evaluation;
use crate::error::{Error, Result};
use crate::run::{
    Dataset, InputKind, Prepared, RunFolder, Settings, Start, StoredRun, folder_of, is_builtin,
};
use crate::watcher::{Event, Watcher};

/// A training that can be stopped and resumed.
///
/// ```no_run
/// # use ssafl::pipeline::*;
/// # fn main() -> Result<()> {
/// let (out, stop) = (std::path::Path::new("run"), std::sync::atomic::AtomicBool::new(false));
/// let settings = &Settings::of_run(out)?;
/// let data = &Dataset::load("data", settings)?.with_test("other-data", settings)?;
/// let should_stop = &|| stop.load(std::sync::atomic::Ordering::Relaxed);
/// let watcher = Watcher { should_stop, tell: &|event| println!("{event:?}") };
/// Training { data, settings, out, start: Start::Resume, watcher }.run(&Device::best()?)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// What to train and test on.
    pub data: &'a Dataset,
    /// How to train.
    pub settings: &'a Settings,
    /// The folder for the model, the checkpoint and the report.
    pub out: &'a Path,
    /// What to do about a run that is already there.
    pub start: Start,
    /// Follows the work, and can stop it.
    pub watcher: Watcher<'a>,
}

impl Training<'_> {
    /// Returns the scores on the test recordings, if there are any and the run had not finished before.
    pub fn run(self, device: &Device) -> Result<Option<Evaluation>> {
        let folder = RunFolder::new(self.out);
        let _lock = folder.lock()?;
        if self.start == Start::Resume && Prepared::has_finished(self.settings, self.data, &folder)?
        {
            self.watcher.note("this run has finished, so there is nothing left to train");
            return Ok(None);
        }
        let prepared = Prepared::new(self.settings, self.data, &folder, self.start, self.watcher)?;
        let outcome =
            device.run(self.watcher, |executor, watcher| prepared.train(executor, true, watcher));
        Ok(outcome?.evaluation)
    }
}

/// Runs a new [`Training`] to its end. The folder `out` must not hold a run yet.
pub fn train(
    device: &Device,
    data: &Dataset,
    settings: &Settings,
    out: impl AsRef<Path>,
    progress: impl Fn(Event),
) -> Result<Option<Evaluation>> {
    let watcher = Watcher { tell: &progress, ..Watcher::NONE };
    Training { data, settings, out: out.as_ref(), start: Start::New, watcher }.run(device)
}

impl Settings {
    /// Those that this run began with. The built-in model's are the defaults.
    pub fn of_run(run: impl AsRef<Path>) -> Result<Self> {
        folder_of(run.as_ref()).map_or_else(|| Ok(Self::default()), |folder| folder.settings())
    }

    /// These settings, starting from an earlier run's model, which needs no more pretraining. That
    /// run's test and validation recordings stay held out.
    pub fn starting_from(mut self, run: impl AsRef<Path>) -> Result<Self> {
        let run = run.as_ref();
        let StoredRun { model, folder, name } = StoredRun::open(run)?;
        if model.description.sites.len() > 1 {
            let hint = "start from a run whose sites share one model, or train from the start";
            return Err(Error::at(run, "each site has its own model", hint));
        }
        self.weights = match folder.map(|folder| folder.path().canonicalize()) {
            Some(path) => {
                path.map_err(|error| Error::at(run, error, "check the path"))?.display().to_string()
            }
            None if is_builtin(run) => name,
            None => {
                let hint = "put it in a folder as model.safetensors, or set `weights` to this file";
                return Err(Error::at(run, "is a model without its run", hint));
            }
        };
        // A model of patterns keeps its encoding under the default preset too.
        if self.input == InputKind::Ranks
            && matches!(model.description.input, Input::Pattern { .. })
        {
            self.input = InputKind::Pattern;
        }
        self.pretrain.rounds = 0;
        Ok(self)
    }
}
