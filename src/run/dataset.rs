//! The recordings that a run is given.

use std::path::Path;

use super::Settings;
use crate::data::{Catalog, Entry, SiteOptions, simulator};
use crate::error::Result;

/// Recordings with their sites and classes. They are read when training starts.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// To train on.
    pub entries: Vec<Entry>,
    /// To score the model on. Without them, a share of `entries` is held out.
    pub test: Option<Vec<Entry>>,
}

impl Dataset {
    /// Lists a data folder or a manifest, as `ssafl train` does.
    pub fn load(path: impl AsRef<Path>, settings: &Settings) -> Result<Self> {
        Ok(Self { entries: settings.catalog()?.scan(path.as_ref())?, test: None })
    }

    /// Four simulated sites, at which a share `labelled` of the recordings has its class.
    pub fn simulated(seed: u64, labelled: f32) -> Self {
        Self { entries: simulator::fleet(seed, labelled), test: None }
    }

    /// With another data folder or manifest to test on, which is read as the first one is.
    pub fn with_test(self, path: impl AsRef<Path>, settings: &Settings) -> Result<Self> {
        let catalog = Catalog { name_pattern: None, ..self.catalog(settings)? };
        Ok(Self { test: Some(catalog.scan(path.as_ref())?), ..self })
    }

    /// With the classes of a manifest, which label these recordings or add to them.
    pub fn with_labels(mut self, manifest: impl AsRef<Path>, settings: &Settings) -> Result<Self> {
        self.catalog(settings)?.relabel(&mut self.entries, manifest.as_ref())?;
        Ok(self)
    }

    fn catalog(&self, settings: &Settings) -> Result<Catalog> {
        Ok(Catalog { training: SiteOptions::of(&self.entries), ..settings.catalog()? })
    }
}
