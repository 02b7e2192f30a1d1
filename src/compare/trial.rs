//! One method on one seed: trained, scored and kept.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::DAMAGED;
use super::fold::{Fold, labelled};
use super::method::{Method, POOL};
use super::neighbours::nearest_neighbours;
use super::standardise::standardise;
use super::summary::Loss;
use super::tally::Tally;
use crate::data::Entry;
use crate::diagnose::{TrainedModel, evaluate};
use crate::error::{Error, Result};
use crate::federation::Phase;
use crate::json;
use crate::kernels::Executor;
use crate::run::{Job, RunFolder, Settings, Start, starting_backbone};
use crate::watcher::Watcher;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub train: Tally,
    pub test: Tally,
    pub losses: Vec<Loss>,
    /// Of reading and training.
    pub seconds: f64,
}

impl Trial {
    pub fn simulated_time(&self) -> f64 {
        let end = |phase| {
            let times = self.losses.iter().filter(|one| one.phase == phase).map(|one| one.time);
            times.fold(0.0, f64::max)
        };
        end(Phase::Pretrain) + end(Phase::Downstream)
    }
}

pub struct Attempt<'a> {
    pub executor: &'a dyn Executor,
    pub method: Method,
    /// The settings from which the method makes its own.
    pub recipe: &'a Settings,
    /// Whether the backbone's features are standardised first.
    pub standardised: bool,
    pub fold: &'a Fold,
    /// The fold's training recordings, with the labels that the method may see.
    pub train: &'a [Entry],
    /// For the run while it lasts. One that was stopped goes on from there.
    pub folder: &'a Path,
    pub watcher: Watcher<'a>,
}

impl Attempt<'_> {
    pub fn run(&self) -> Result<Trial> {
        let (known, began) = (labelled(self.train), Instant::now());
        if self.method == Method::NearestNeighbours {
            let [train, test] = nearest_neighbours(&known, &self.fold.test, self.watcher)?;
            let seconds = began.elapsed().as_secs_f64();
            return Ok(Trial { train, test, losses: Vec::new(), seconds });
        }
        let clock = self.folder.join("seconds.json");
        let earlier: f64 = json::read(&clock, DAMAGED)?.unwrap_or(0.0);
        let folder = RunFolder::new(self.folder);
        let model = self.fit(&folder);
        let seconds = earlier + began.elapsed().as_secs_f64();
        json::write(&clock, &seconds)?;
        let model = model?;
        let (train, test) = (self.tally(&model, &known)?, self.tally(&model, &self.fold.test)?);
        Ok(Trial {
            train,
            test,
            losses: json::read_lines(&folder.metrics_file(), DAMAGED)?,
            seconds,
        })
    }

    fn fit(&self, folder: &RunFolder) -> Result<TrainedModel> {
        let Self { executor, method, watcher, .. } = *self;
        if folder.is_finished() {
            return folder.model();
        }
        let start = if folder.checkpoint().exists() { Start::Resume } else { Start::Overwrite };
        let mut settings = method.settings(self.recipe, self.fold.sites().len());
        // The fold is dealt and split already.
        (settings.data.deal_to, settings.data.holdout) = (None, 0.0);
        settings.verdict.novelty = false;
        if self.standardised {
            settings.weights = self.write_backbone(&settings)?.display().to_string();
        }
        let mut entries = self.train.to_vec();
        if method.pools() {
            entries.iter_mut().for_each(|entry| entry.site = POOL.into());
        }
        let (settings, entries) = (&settings, &entries[..]);
        Ok(Job { executor, settings, entries, test: None, folder, start, watcher }.run()?.model)
    }

    /// Returns the file of the standardised backbone.
    fn write_backbone(&self, settings: &Settings) -> Result<PathBuf> {
        let (start, data) = (starting_backbone(settings)?, &self.fold.data);
        let weights = standardise(self.executor, settings.backbone, start, data, self.watcher)?;
        let path = self.folder.join("backbone.safetensors");
        crate::weights::save(&path, &weights, &()).map(|()| path)
    }

    fn tally(&self, model: &TrainedModel, entries: &[Entry]) -> Result<Tally> {
        let mut sites = BTreeMap::<_, Vec<_>>::new();
        entries.iter().for_each(|entry| sites.entry(&entry.site).or_default().push(entry.clone()));
        let (mut tally, own) = (Tally::default(), &model.description.sites);
        for (site, entries) in sites {
            if !own.is_empty() && !own.contains(site) {
                let cause =
                    format!("test site {site:?} has no model of its own in {}", self.method.name());
                return Err(Error::invalid(cause, "give the test data the training data's sites"));
            }
            let scored =
                evaluate(self.executor, model, &entries, None, &HashSet::new(), "", self.watcher)?;
            for (truth, row) in scored.classes.keys().zip(&scored.confusion) {
                for (diagnosed, &count) in scored.classes.keys().zip(row) {
                    tally.add(site, truth, diagnosed, count);
                }
            }
        }
        Ok(tally)
    }
}
