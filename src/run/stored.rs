//! What a RUN may be: a run's folder, a model's file, or the built-in model.

use std::collections::HashSet;
use std::path::Path;

use super::folder::RunFolder;
use crate::builtin;
use crate::diagnose::TrainedModel;
use crate::error::Result;

/// A finished model, and what its run left beside it.
#[derive(Clone, Debug)]
pub struct StoredRun {
    /// For a report's reader.
    pub name: String,
    pub model: TrainedModel,
    /// Absent for the built-in model, and for a model's file on its own.
    pub folder: Option<RunFolder>,
}

impl StoredRun {
    pub fn open(run: &Path) -> Result<Self> {
        if is_builtin(run) {
            return Ok(Self { name: builtin::NAME.into(), model: builtin::model(), folder: None });
        }
        let folder = folder_of(run);
        let model = folder.as_ref().map_or_else(|| TrainedModel::load(run), RunFolder::model)?;
        let name = folder.clone().unwrap_or_else(|| RunFolder::new(run)).name();
        Ok(Self { name, model, folder })
    }

    /// The fingerprints of the training recordings, as far as they are known.
    pub fn trained_on(&self) -> HashSet<u64> {
        self.folder.as_ref().map(RunFolder::trained_on).unwrap_or_default()
    }
}

/// Only the bare word is: `./builtin` is a folder.
pub fn is_builtin(run: &Path) -> bool {
    run.as_os_str() == builtin::NAME
}

/// The folder that `run` is, or whose model it is.
pub fn folder_of(run: &Path) -> Option<RunFolder> {
    if !run.is_file() {
        return (!is_builtin(run)).then(|| RunFolder::new(run));
    }
    let parent = run.parent().filter(|parent| !parent.as_os_str().is_empty());
    let folder = RunFolder::new(parent.unwrap_or(Path::new(".")));
    (folder.model_file().file_name() == run.file_name()).then_some(folder)
}
