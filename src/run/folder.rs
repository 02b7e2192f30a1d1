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
use crate::lock::Lock;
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
/// Holds a new run's settings and recordings while the earlier run's model is still in use.
const NEXT: &str = "next-run";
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

    /// Takes the folder for this process, and removes what a killed one was writing.
    pub fn lock(&self) -> Result<Lock> {
        let lock = Lock::take(&self.0, "run")?;
        [&self.0, &self.fleet_state(), &self.0.join(NEXT)]
            .into_iter()
            .for_each(|folder| files::remove_temporaries(folder));
        Ok(lock)
    }

    /// Whether a run has begun here, so that it has settings.
    pub fn has_begun(&self) -> bool {
        self.latest(SETTINGS).exists()
    }

    /// The file of the run that began last.
    fn latest(&self, name: &str) -> PathBuf {
        let next = self.0.join(NEXT).join(name);
        if next.exists() { next } else { self.0.join(name) }
    }

    pub fn holds_a_run(&self) -> bool {
        ALL.iter().any(|name| self.0.join(name).exists())
    }

    /// More than the first files of a run that was killed as it began.
    pub fn holds_training(&self) -> bool {
        self.is_finished() || [CHECKPOINT, METRICS].iter().any(|name| self.0.join(name).exists())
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

    pub fn is_finished(&self) -> bool {
        self.model_file().exists() && !self.checkpoint().exists() && !self.0.join(NEXT).exists()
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

    /// Ends an earlier run and describes the new one. An earlier model stays, with all that
    /// describes it, until [`Self::write_model`].
    pub fn begin(&self, settings: &Settings, recordings: &[Listed]) -> Result<()> {
        let mut home = self.0.clone();
        if self.model_file().exists() {
            home.push(NEXT);
            std::fs::create_dir_all(&home).map_err(files::cannot_write(&home))?;
        } else {
            self.remove(&[EVALUATION, EXAMPLES, REPORT])?;
            files::remove_folder(&self.0.join(NEXT))?;
        }
        files::remove_folder(&self.fleet_state())?;
        self.remove(&[CHECKPOINT, METRICS])?;
        files::replace(&home.join(SETTINGS), settings.to_toml().as_bytes())?;
        write_lines(&home.join(RECORDINGS), recordings)
    }

    fn remove(&self, names: &[&str]) -> Result<()> {
        names.iter().try_for_each(|name| files::remove(&self.0.join(name)))
    }

    /// The recordings of the run that began last.
    pub fn listing(&self) -> Vec<Listed> {
        read_lines(&self.latest(RECORDINGS))
    }

    pub fn write_listing(&self, recordings: &[Listed]) -> Result<()> {
        write_lines(&self.latest(RECORDINGS), recordings)
    }

    pub fn write_metrics(&self, lines: &[impl Serialize]) -> Result<()> {
        write_lines(&self.metrics_file(), lines)
    }

    pub fn write_model(&self, model: &TrainedModel) -> Result<()> {
        model.save(&self.model_file()).and_then(|()| self.take_over())
    }

    /// For a coordinator whose sites each train a model of their own.
    pub fn end_without_model(&self) -> Result<()> {
        self.remove(&[MODEL]).and_then(|()| self.take_over())
    }

    /// Replaces what described the earlier model.
    fn take_over(&self) -> Result<()> {
        self.remove(&[EVALUATION, EXAMPLES, REPORT])?;
        for name in [SETTINGS, RECORDINGS] {
            let (from, to) = (self.latest(name), self.0.join(name));
            if from != to {
                files::rename(&from, &to).map_err(files::cannot_write(&to))?;
            }
        }
        files::remove_folder(&self.0.join(NEXT))
    }

    /// The checkpoint goes last, so that a run cut short here can still be resumed.
    pub fn finish(&self, evaluation: Option<&Evaluation>) -> Result<()> {
        if let Some(evaluation) = evaluation {
            json::write(&self.0.join(EVALUATION), evaluation)?;
        }
        files::remove(&self.checkpoint())
    }

    /// Of the run that began last.
    pub fn settings(&self) -> Result<Settings> {
        let path = self.latest(SETTINGS);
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
        parts_of(&self.models_listing())
    }

    /// The recordings of the run that made the model.
    pub fn models_listing(&self) -> Vec<Listed> {
        read_lines(&self.0.join(RECORDINGS))
    }

    /// The fingerprints of the training recordings.
    pub fn trained_on(&self) -> HashSet<u64> {
        let trained = self.parts().into_iter().filter(|&(_, part)| part == Part::Train);
        trained.map(|(fingerprint, _)| fingerprint).collect()
    }

    pub fn metrics<T: DeserializeOwned>(&self) -> Vec<T> {
        read_lines(&self.metrics_file())
    }
}

/// Each recording's part, by its fingerprint.
pub fn parts_of(listing: &[Listed]) -> HashMap<u64, Part> {
    let part = |one: &Listed| Some((u64::from_str_radix(&one.fingerprint, 16).ok()?, one.part));
    // A copy of a held-out recording is unused, and must not stand for it.
    listing.iter().filter_map(part).into_grouping_map().min()
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn write_lines(path: &Path, lines: &[impl Serialize]) -> Result<()> {
    let line = |line| serde_json::to_string(line).expect("lines are plain values") + "\n";
    files::replace(path, lines.iter().map(line).collect::<String>().as_bytes())
}
