//! Where the coordinator keeps things in a run's folder.

use std::path::PathBuf;

use crate::error::Result;
use crate::fleet::protocol::{Id, Published};
use crate::kernels::Weights;
use crate::run::RunFolder;

#[derive(Clone)]
pub struct Store(PathBuf);

impl Store {
    pub fn new(folder: &RunFolder) -> Self {
        Self(folder.fleet_state())
    }

    pub fn state(&self) -> PathBuf {
        self.0.join("ledger.json")
    }

    /// Until the run begins.
    pub fn backbone(&self) -> PathBuf {
        self.models().join("backbone.safetensors")
    }

    /// Sites may read any of these, and nothing else.
    pub fn models(&self) -> PathBuf {
        self.0.join("models")
    }

    pub fn model(&self, model: Published) -> PathBuf {
        self.models().join(model.file_name())
    }

    pub fn publish(&self, model: Published, weights: &Weights) -> Result<()> {
        crate::weights::save(&self.model(model), weights, &())
    }

    pub fn load(&self, model: Published) -> Result<Weights> {
        crate::weights::read(&self.model(model))
    }

    pub fn inbox(&self) -> PathBuf {
        self.0.join("inbox")
    }

    pub fn sums(&self, site: &Id) -> PathBuf {
        self.0.join("sums").join(format!("{site}.safetensors"))
    }

    pub fn kept_update(&self, id: &Id) -> PathBuf {
        self.0.join("updates").join(format!("{id}.safetensors"))
    }
}
