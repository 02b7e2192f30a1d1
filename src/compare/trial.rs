//! One method on one seed: trained, scored and kept.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::fold::{Fold, labelled};
use super::method::{Method, POOL};
use super::neighbours::nearest_neighbours;
use super::standardise::standardise;
use crate::data::Entry;
use crate::diagnose::{Case, ClassScores, Examiner, Scores, TrainedModel};
use crate::error::{Error, Result};
use crate::federation::Phase;
use crate::kernels::Executor;
use crate::pipeline::Device;
use crate::run::{Dataset, Prepared, RunFolder, Settings, Start, starting_backbone};
use crate::watcher::Watcher;
use crate::{files, json};

/// The fix where a file of a comparison is damaged.
pub(super) const DAMAGED: &str = "delete this file, or start again with `Start::Overwrite`";

/// The result of an [`Attempt`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub(super) train: Counts,
    pub(super) test: Counts,
    pub(super) losses: Vec<Loss>,
    /// Of reading and training.
    pub seconds: f64,
}

/// The loss of one update.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub phase: Phase,
    pub round: usize,
    /// On the phase's simulated clock.
    pub time: f64,
    pub loss: f64,
}

impl Trial {
    /// The one that an attempt with this `folder` has finished, if any has.
    pub fn stored(folder: &Path) -> Result<Option<Self>> {
        json::read(&folder.with_extension("json"), DAMAGED)
    }

    /// Of both phases. A site of speed 1 trains on one recording in a unit of this time.
    pub fn simulated_time(&self) -> f64 {
        let end = |phase| {
            let times = self.losses.iter().filter(|one| one.phase == phase).map(|one| one.time);
            times.fold(0.0, f64::max)
        };
        end(Phase::Pretrain) + end(Phase::Downstream)
    }

    /// On the test recordings of one site or of all: overall, and for each of `classes`.
    pub fn scores(&self, site: Option<&str>, classes: &[&str]) -> (Scores, Vec<ClassScores>) {
        let confusion = self.test.confusion(site, classes);
        (confusion.scores(), (0..classes.len()).map(|at| confusion.class(at)).collect())
    }
}

/// One method on one fold.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    /// What to train with.
    pub method: Method,
    /// The settings from which the method makes its own.
    pub recipe: &'a Settings,
    /// Whether the backbone's features are standardised first.
    pub standardised: bool,
    /// The sites, and the test recordings.
    pub fold: &'a Fold,
    /// The fold's training recordings, with the labels that the method may see.
    pub train: &'a [Entry],
    /// For the run while it lasts. One that was stopped goes on from there.
    pub folder: &'a Path,
    /// Follows the work, and can stop it.
    pub watcher: Watcher<'a>,
}

impl Attempt<'_> {
    /// Trains and scores, and leaves only the result, for [`Trial::stored`].
    pub fn run(self, device: &Device) -> Result<Trial> {
        let trial = device
            .run(self.watcher, |executor, watcher| Attempt { watcher, ..self }.on(executor))?;
        json::write(&self.folder.with_extension("json"), &trial)?;
        files::remove_folder(self.folder).map(|()| trial)
    }

    fn on(&self, executor: &dyn Executor) -> Result<Trial> {
        let (known, began) = (labelled(self.train), Instant::now());
        if self.method == Method::NearestNeighbours {
            let [train, test] = nearest_neighbours(&known, &self.fold.test, self.watcher)?;
            let seconds = began.elapsed().as_secs_f64();
            return Ok(Trial { train, test, losses: Vec::new(), seconds });
        }
        let (clock, folder) = (self.folder.join("seconds.json"), RunFolder::new(self.folder));
        let earlier: f64 = json::read(&clock, DAMAGED)?.unwrap_or(0.0);
        let model = self.fit(executor, &folder);
        let seconds = earlier + began.elapsed().as_secs_f64();
        json::write(&clock, &seconds)?;
        let examiner = Examiner { executor, model: &model?, site: None, watcher: self.watcher };
        let (train, test) =
            (self.counts(examiner, &known)?, self.counts(examiner, &self.fold.test)?);
        let losses = json::read_lines(&folder.metrics_file(), DAMAGED)?;
        Ok(Trial { train, test, losses, seconds })
    }

    fn fit(&self, executor: &dyn Executor, folder: &RunFolder) -> Result<TrainedModel> {
        let Self { method, watcher, .. } = *self;
        if folder.is_finished() {
            return folder.model();
        }
        let start = if folder.checkpoint().exists() { Start::Resume } else { Start::Overwrite };
        let mut settings = method.settings(self.recipe, self.fold.data.sites().len());
        // The fold is dealt and split already.
        (settings.data.deal_to, settings.data.holdout) = (None, 0.0);
        settings.verdict.novelty = false;
        if self.standardised {
            settings.weights = self.write_backbone(executor, &settings)?.display().to_string();
        }
        let mut data = Dataset { entries: self.train.to_vec(), test: None };
        if method.pools() {
            data.entries.iter_mut().for_each(|entry| entry.site = POOL.into());
        }
        let prepared = Prepared::new(&settings, &data, folder, start, watcher)?;
        Ok(prepared.train(executor, false, watcher)?.model)
    }

    /// Returns the file of the standardised backbone.
    fn write_backbone(&self, executor: &dyn Executor, settings: &Settings) -> Result<PathBuf> {
        let (start, data) = (starting_backbone(settings)?, &self.fold.data);
        let weights = standardise(executor, settings.backbone, start, data, self.watcher)?;
        let path = self.folder.join("backbone.safetensors");
        crate::weights::save(&path, &weights, &()).map(|()| path)
    }

    fn counts(&self, examiner: Examiner, entries: &[Entry]) -> Result<Counts> {
        let (mut counts, own) = (Counts::default(), &examiner.model.description.sites);
        if let Some(Entry { site, .. }) =
            entries.iter().find(|entry| !own.is_empty() && !own.contains(&entry.site))
        {
            let cause =
                format!("test site {site:?} has no model of its own in {}", self.method.name());
            return Err(Error::invalid(cause, "give the test data the training data's sites"));
        }
        for Case { entry, diagnosis } in examiner.files("evaluating", entries.iter())? {
            counts.add(&entry.site, &entry.class.expect("it is labelled"), &diagnosis.class);
        }
        Ok(counts)
    }
}
