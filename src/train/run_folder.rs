//! The folder in which a run keeps everything.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::metrics::Evaluation;
use super::settings::Settings;
use super::trained_model::TrainedModel;
use crate::error::{Error, Result};
use crate::files;

const MODEL: &str = "model.safetensors";
const CHECKPOINT: &str = "checkpoint.safetensors";
const SETTINGS: &str = "settings.toml";
const RECORDINGS: &str = "recordings.jsonl";
const METRICS: &str = "metrics.jsonl";
const EVALUATION: &str = "evaluation.json";
const ALL: [&str; 6] = [MODEL, CHECKPOINT, SETTINGS, RECORDINGS, METRICS, EVALUATION];

/// What a run did with one recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub file: String,
    pub site: String,
    pub class: Option<String>,
    /// `train`, `test` or `unused`.
    pub part: String,
    /// Of the content, in hexadecimal.
    pub fingerprint: String,
}

#[derive(Clone, Debug)]
pub struct RunFolder(PathBuf);

impl RunFolder {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn holds_a_run(&self) -> bool {
        ALL.iter().any(|name| self.0.join(name).exists())
    }

    pub fn is_finished(&self) -> bool {
        self.0.join(MODEL).exists() && !self.checkpoint().exists()
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.0.join(CHECKPOINT)
    }

    /// Removes an earlier run's files, and nothing else, and describes the new run.
    pub fn begin(&self, settings: &Settings, recordings: &[Listed]) -> Result<()> {
        ALL.iter().try_for_each(|name| self.remove(name))?;
        files::replace(&self.0.join(SETTINGS), settings.to_toml().as_bytes())?;
        self.write_lines(RECORDINGS, recordings)
    }

    pub fn write_metrics(&self, lines: &[impl Serialize]) -> Result<()> {
        self.write_lines(METRICS, lines)
    }

    pub fn write_model(&self, model: &TrainedModel) -> Result<()> {
        model.save(&self.0.join(MODEL))
    }

    /// The checkpoint goes last, so that a run cut short here can still be resumed.
    pub fn finish(&self, evaluation: Option<&Evaluation>) -> Result<()> {
        if let Some(evaluation) = evaluation {
            let text = format!("{:#}\n", serde_json::json!(evaluation));
            files::replace(&self.0.join(EVALUATION), text.as_bytes())?;
        }
        self.remove(CHECKPOINT)
    }

    pub fn settings(&self) -> Result<Settings> {
        let path = self.0.join(SETTINGS);
        let hint = "pass the folder of a run that has begun";
        Settings::from_toml(
            &std::fs::read_to_string(&path).map_err(|error| Error::at(&path, error, hint))?,
        )
    }

    pub fn model(&self) -> Result<TrainedModel> {
        let path = self.0.join(MODEL);
        if !path.exists() {
            let hint = "pass the folder of a finished run; `ssafl train --resume` finishes one";
            return Err(Error::at(&self.0, format!("has no {MODEL}"), hint));
        }
        TrainedModel::load(&path)
    }

    /// The fingerprints of the training recordings; none if the model was copied without its list.
    pub fn trained_on(&self) -> HashSet<u64> {
        let text = std::fs::read_to_string(self.0.join(RECORDINGS)).unwrap_or_default();
        let listed = text.lines().filter_map(|line| serde_json::from_str::<Listed>(line).ok());
        let trained = listed.filter(|listed| listed.part == "train");
        trained.filter_map(|listed| u64::from_str_radix(&listed.fingerprint, 16).ok()).collect()
    }

    fn write_lines(&self, name: &str, lines: &[impl Serialize]) -> Result<()> {
        let line = |line| serde_json::to_string(line).expect("lines are plain values") + "\n";
        files::replace(&self.0.join(name), lines.iter().map(line).collect::<String>().as_bytes())
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.0.join(name);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::at(&path, error, "check that --out is a folder that you may write to"))
            }
            _ => Ok(()),
        }
    }
}
