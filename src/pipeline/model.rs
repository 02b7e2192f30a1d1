//! A stored model, and all that can be done with it.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Device;
use crate::data::{Catalog, Entry, NamePattern, ReadOptions};
use crate::diagnose::{Case, Day, Diagnoser, Diagnosis, Evaluation, Examiner, score};
use crate::error::{Error, Result};
use crate::run::StoredRun;
use crate::watch::{Finding, Watch};
use crate::watcher::Watcher;
use crate::{builtin, export, report};

/// A trained model.
///
/// ```no_run
/// # use ssafl::pipeline::*;
/// # fn main() -> Result<()> {
/// let mut diagnoser = Model::open("run")?.load(&Device::best()?, Watcher::NONE)?;
/// let minute = vec![0_u8; 3600 * 128];
/// println!("{:?}", diagnoser.diagnose(&minute, 128)?.verdict);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) run: StoredRun,
    site: Option<String>,
    read_options: ReadOptions,
}

impl Model {
    /// Opens a run's folder, a model's file, or `builtin`: the model that learned from simulation.
    /// A folder of that name is `./builtin`.
    pub fn open(run: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            run: StoredRun::open(run.as_ref())?,
            site: None,
            read_options: ReadOptions::default(),
        })
    }

    /// Where each site has its own model or way of reading files, takes this site's.
    pub fn of_site(self, site: &str) -> Self {
        Self { site: Some(site.into()), ..self }
    }

    /// Reads files with these options, over any `dataset.toml` and over those of its training.
    pub fn reading_with(self, read_options: ReadOptions) -> Self {
        Self { read_options, ..self }
    }

    /// Sorted by name.
    pub fn classes(&self) -> &[String] {
        &self.run.model.description.classes
    }

    /// How its training took groups and dates from file names.
    pub fn name_pattern(&self) -> Option<NamePattern> {
        self.run.folder.as_ref()?.settings().ok()?.data.name_pattern?.parse().ok()
    }

    fn catalog(&self, name_pattern: Option<NamePattern>) -> Catalog {
        let (flags, site) = (self.read_options.clone(), self.site.clone());
        Catalog { flags, site, name_pattern, ..self.run.model.description.catalog() }
    }

    /// The recordings in any files, folders or manifests, to diagnose.
    pub fn list_files(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        name_pattern: Option<NamePattern>,
    ) -> Result<Vec<Entry>> {
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned()).collect_vec();
        let mut entries = self.catalog(name_pattern).gather(&paths)?;
        if let Some(site) = &self.site {
            entries.iter_mut().for_each(|entry| entry.site.clone_from(site));
        }
        Ok(entries)
    }

    /// The recordings of a data folder or a manifest, with their sites and classes, to evaluate.
    pub fn list_data(&self, data: impl AsRef<Path>) -> Result<Vec<Entry>> {
        Ok(self.catalog(None).scan(data.as_ref())?)
    }

    /// Compiles the network for a device, once for any number of diagnoses.
    pub fn load(&self, device: &Device, watcher: Watcher) -> Result<Diagnoser> {
        let site = self.site.as_deref();
        let diagnoser = device.run(watcher, |executor, _| {
            Diagnoser::with_pairs_of(builtin::model, executor, &self.run.model, site)
        })?;
        diagnoser.caution().into_iter().for_each(|text| watcher.note(text));
        Ok(diagnoser)
    }

    /// The name of each recording in these files, folders or manifests, with its diagnosis or the
    /// reason that it has none. Each call compiles the network; [`Self::load`] keeps it.
    pub fn diagnose(
        &self,
        device: &Device,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Vec<(String, Result<Diagnosis>)>> {
        let (entries, mut answers) = (self.list_files(paths, None)?, Vec::new());
        self.load(device, Watcher::NONE)?.diagnose_files(
            &entries,
            Watcher::NONE,
            |entry, result| {
                answers.push((entry.source.name(), result));
                Ok::<_, Error>(())
            },
        )?;
        Ok(answers)
    }

    /// Scores the labelled `entries`, each with its own site's model unless [`Self::of_site`] chose one.
    pub fn evaluate(
        &self,
        device: &Device,
        entries: &[Entry],
        watcher: Watcher,
    ) -> Result<Evaluation> {
        let (model, site) = (&self.run.model, self.site.as_deref());
        let cases = device.run(watcher, |executor, watcher| {
            let labelled = entries.iter().filter(|entry| entry.class.is_some());
            Examiner { executor, model, site, watcher }.files("evaluating", labelled)
        })?;
        if cases.is_empty() {
            let hint = "put them in folders named after their classes, or diagnose them instead";
            return Err(Error::invalid("no recording has a class", hint));
        }
        Ok(score(&model.description, cases, &self.run.trained_on(), "separate data", watcher))
    }

    /// Writes an HTML report of an evaluation.
    pub fn report_evaluation(&self, evaluation: &Evaluation, out: impl AsRef<Path>) -> Result<()> {
        report::of_evaluation(&self.run, evaluation, out.as_ref())
    }

    /// Writes an HTML report of diagnoses, with the [`sensors`](super::sensors) as of that day.
    /// `errors` are about the files that have none. Returns the `to-label.csv` that it wrote beside
    /// the report, if any recording lacks a label.
    pub fn report_diagnoses(
        &self,
        cases: &[Case],
        errors: &[String],
        as_of: Option<Day>,
        out: impl AsRef<Path>,
    ) -> Result<Option<PathBuf>> {
        report::of_diagnoses(&self.run, cases, errors, as_of, out.as_ref())
    }

    /// Diagnoses each file that arrives in the folder of `watch`, and hands the answers and the
    /// sensors' events to `found`. It returns when `watcher` asks it to stop, or on an error of
    /// `found`; what `found` has not taken by then is handed over by the next call.
    pub fn watch<E: From<Error>>(
        &self,
        device: &Device,
        watch: &Watch,
        watcher: Watcher,
        found: impl FnMut(Finding) -> Result<(), E>,
    ) -> Result<(), E> {
        let catalog = self.catalog(watch.name_pattern.clone());
        watch.run(&catalog, &mut self.load(device, watcher)?, watcher, found)
    }

    /// An ONNX file of the network, from its input to the classes' probabilities.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        export::onnx(&self.run.model, self.site.as_deref())
    }
}
