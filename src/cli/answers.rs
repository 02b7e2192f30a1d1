//! What `diagnose` and `watch` share: the choice of a model, and a recording's row.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::flags::with_flags;
use crate::data::{Entry, ReadOptions};
use crate::pipeline::{self, Diagnosis, Model};

#[derive(clap::Args)]
pub struct ModelArgs {
    /// A run's folder, its model file, or builtin for the model that learned from simulation.
    run: PathBuf,
    /// Where each site has its own model or way of reading files, whose to use.
    #[arg(long)]
    site: Option<String>,
}

impl ModelArgs {
    pub fn open(&self, reading: &ReadOptions) -> Result<Model> {
        let model = Model::open(&self.run)?.reading_with(reading.clone());
        Ok(self.site.as_deref().into_iter().fold(model, Model::of_site))
    }
}

#[derive(Serialize)]
pub struct Answer<'a> {
    file: String,
    group: Option<&'a str>,
    date: Option<&'a str>,
    #[serde(flatten)]
    diagnosis: Option<&'a Diagnosis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl<'a> Answer<'a> {
    pub fn new(entry: &'a Entry, result: &'a pipeline::Result<Diagnosis>) -> Self {
        let diagnosis = result.as_ref().ok();
        Self {
            file: entry.source.name(),
            group: entry.group.as_deref(),
            date: diagnosis.map_or(entry.date.as_deref(), |found| found.date(entry)),
            diagnosis,
            error: result.as_ref().err().map(|error| with_flags(&error.to_string())),
        }
    }

    /// None for an error.
    pub fn line(&self) -> Option<String> {
        let found @ Diagnosis { class, confidence, verdict, .. } = self.diagnosis?;
        let notes = found.sources.iter().skip(1).map(|source| format!("also {source}"));
        let notes = notes.chain(found.measurements.summary()).chain(found.reason.clone());
        let note = bracketed(notes.chain(found.learned_from.map(|from| from.to_string())));
        Some(format!("{class:10} {confidence:.2}  {:9}  {}{note}", verdict.name(), self.file))
    }
}

/// Each note in brackets, after a space.
pub fn bracketed(notes: impl IntoIterator<Item = String>) -> String {
    notes.into_iter().map(|note| format!(" ({note})")).collect()
}
