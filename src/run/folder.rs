//! The folder in which a run keeps everything.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::data::Part;
use crate::diagnose::{Evaluation, TrainedModel};
use crate::error::{Error, Result};
use crate::{files, json};

const MODEL: &str = "model.safetensors";
const CHECKPOINT: &str = "checkpoint.safetensors";
const SETTINGS: &str = "settings.toml";
const RECORDINGS: &str = "recordings.jsonl";
const METRICS: &str = "metrics.jsonl";
const EVALUATION: &str = "evaluation.json";
const FLEET: &str = "fleet-state";
const EXAMPLES: &str = "examples.safetensors";
const REPORT: &str = "report.html";
const ALL: [&str; 9] =
    [MODEL, CHECKPOINT, SETTINGS, RECORDINGS, METRICS, EVALUATION, FLEET, EXAMPLES, REPORT];

/// What a run did with one recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub file: String,
    pub site: String,
    pub class: Option<String>,
    pub part: Part,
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

    /// Without the folders above it, which say nothing to a report's reader.
    pub fn name(&self) -> String {
        self.0.file_name().unwrap_or(self.0.as_os_str()).display().to_string()
    }

    pub fn holds_a_run(&self) -> bool {
        ALL.iter().any(|name| self.0.join(name).exists())
    }

    /// More than the first files of a run that was killed as it began.
    pub fn holds_training(&self) -> bool {
        [MODEL, CHECKPOINT, METRICS].iter().any(|name| self.0.join(name).exists())
    }

    pub fn refuse_overwriting(&self) -> Error {
        let hint = "continue it with `Start::Resume`, replace it with `Start::Overwrite`, or choose another folder";
        Error::at(&self.0, "already holds a run", hint)
    }

    /// Refuses to resume with other settings than `then`, as TOML.
    pub fn check_same_settings(&self, then: &str, now: &Settings) -> Result<()> {
        let (then, now) = (Settings::from_toml(then)?.to_toml(), now.to_toml());
        if then == now {
            return Ok(());
        }
        let (now, then) = now
            .lines()
            .zip(then.lines())
            .find(|(now, then)| now != then)
            .unwrap_or(("more or fewer of them", "its settings.toml"));
        let cause =
            format!("the run began with other settings: it had {then}, and now there is {now}");
        Err(Error::at(&self.0, cause, "resume without changing settings, or start a new run"))
    }

    /// Refuses to resume on data with another fingerprint than `then`.
    pub fn check_same_data(&self, then: u64, now: u64) -> Result<()> {
        let hint = "resume with the same training and test recordings, or start a new run";
        if then == now {
            Ok(())
        } else {
            Err(Error::at(&self.0, "the run began with other data", hint))
        }
    }

    pub fn is_finished(&self) -> bool {
        self.model_file().exists() && !self.checkpoint().exists()
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.0.join(CHECKPOINT)
    }

    pub fn model_file(&self) -> PathBuf {
        self.0.join(MODEL)
    }

    pub fn metrics_file(&self) -> PathBuf {
        self.0.join(METRICS)
    }

    pub fn report_file(&self) -> PathBuf {
        self.0.join(REPORT)
    }

    /// Labelled recordings that reports show beside doubtful ones.
    pub fn examples_file(&self) -> PathBuf {
        self.0.join(EXAMPLES)
    }

    /// The folder in which a fleet's coordinator or site keeps what it needs to go on.
    pub fn fleet_state(&self) -> PathBuf {
        self.0.join(FLEET)
    }

    /// Removes an earlier run's files, and nothing else, and describes the new run.
    pub fn begin(&self, settings: &Settings, recordings: &[Listed]) -> Result<()> {
        files::remove_folder(&self.fleet_state())?;
        ALL.iter().try_for_each(|name| files::remove(&self.0.join(name)))?;
        files::replace(&self.0.join(SETTINGS), settings.to_toml().as_bytes())?;
        self.write_lines(RECORDINGS, recordings)
    }

    pub fn write_metrics(&self, lines: &[impl Serialize]) -> Result<()> {
        self.write_lines(METRICS, lines)
    }

    pub fn write_model(&self, model: &TrainedModel) -> Result<()> {
        model.save(&self.model_file())
    }

    /// The checkpoint goes last, so that a run cut short here can still be resumed.
    pub fn finish(&self, evaluation: Option<&Evaluation>) -> Result<()> {
        if let Some(evaluation) = evaluation {
            json::write(&self.0.join(EVALUATION), evaluation)?;
        }
        files::remove(&self.checkpoint())
    }

    pub fn settings(&self) -> Result<Settings> {
        let path = self.0.join(SETTINGS);
        let hint = "use the folder of a run that has begun";
        Settings::from_toml(
            &std::fs::read_to_string(&path).map_err(|error| Error::at(&path, error, hint))?,
        )
    }

    pub fn model(&self) -> Result<TrainedModel> {
        let path = self.model_file();
        if !path.exists() {
            let hint = "use the folder of a finished run; training with `Start::Resume` finishes a stopped one";
            return Err(Error::at(&self.0, format!("has no {MODEL}"), hint));
        }
        TrainedModel::load(&path)
    }

    /// Each recording's part, by its fingerprint; none if the model was copied without its list.
    pub fn parts(&self) -> HashMap<u64, Part> {
        let part = |Listed { fingerprint, part, .. }| {
            Some((u64::from_str_radix(&fingerprint, 16).ok()?, part))
        };
        // A copy of a held-out recording is unused, and must not stand for it.
        self.lines(RECORDINGS).into_iter().filter_map(part).into_grouping_map().min()
    }

    /// The fingerprints of the training recordings.
    pub fn trained_on(&self) -> HashSet<u64> {
        let trained = self.parts().into_iter().filter(|&(_, part)| part == Part::Train);
        trained.map(|(fingerprint, _)| fingerprint).collect()
    }

    pub fn metrics<T: DeserializeOwned>(&self) -> Vec<T> {
        self.lines(METRICS)
    }

    fn lines<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        let text = std::fs::read_to_string(self.0.join(name)).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn write_lines(&self, name: &str, lines: &[impl Serialize]) -> Result<()> {
        let line = |line| serde_json::to_string(line).expect("lines are plain values") + "\n";
        files::replace(&self.0.join(name), lines.iter().map(line).collect::<String>().as_bytes())
    }
}
