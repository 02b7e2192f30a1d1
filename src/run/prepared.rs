//! A run with all sites in this process, up to the point where it needs a device.

use std::collections::HashMap;

use itertools::Itertools;

use super::starting_weights::{earlier_run, starting_backbone, starting_heads};
use super::{Checkpoint, Dataset, Job, Outcome, RunFolder, Settings, TrainingData};
use crate::error::{Error, Result};
use crate::federation::Phase;
use crate::kernels::{Executor, Weights};
use crate::watcher::Watcher;

/// What to do about a run that is already in the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Refuse to start.
    New,
    /// Replace it.
    Overwrite,
    /// Continue it from its checkpoint. The settings and the data must be the same.
    Resume,
}

/// Its data is read, and its folder is not touched yet.
pub struct Prepared<'a> {
    settings: Settings,
    data: TrainingData,
    folder: &'a RunFolder,
    /// The network to start from; absent for a run that resumes.
    network: Option<Weights>,
}

impl<'a> Prepared<'a> {
    pub fn new(
        settings: &Settings,
        dataset: &Dataset,
        folder: &'a RunFolder,
        start: Start,
        watcher: Watcher,
    ) -> Result<Self> {
        let named = dataset.entries.iter().map(|entry| &entry.site).unique().count();
        let settings = settings.for_sites(settings.data.deal_to.unwrap_or(named));
        settings.check()?;
        // What can fail quickly comes before the reading.
        let (mut network, fingerprint) = match start {
            Start::New if folder.holds_a_run() => return Err(folder.refuse_overwriting()),
            Start::Resume => (None, Some(Checkpoint::load(folder, &settings)?.data)),
            _ => (Some(starting_backbone(&settings)?), None),
        };
        let parts = earlier_run(&settings).map_or_else(HashMap::new, |run| run.parts());
        let data = TrainingData::load(&settings, dataset, parts, watcher)?;
        if data.classes.len() < 2 {
            let cause = format!(
                "training needs labelled recordings of two classes or more, and found {:?}",
                data.classes
            );
            return Err(Error::invalid(
                cause,
                "put recordings in folders named after their classes",
            ));
        }
        data.check_sites(&settings)?;
        fingerprint.map(|then| folder.check_same_data(then, data.fingerprint())).transpose()?;
        if let Some(network) = &mut network {
            network.insert_all("", starting_heads(&settings, &data.classes)?);
        }
        Ok(Self { settings, data, folder, network })
    }

    /// Trains, and stores the run. After a failure it may be called again, with another device.
    pub fn train(
        &self,
        executor: &dyn Executor,
        with_report: bool,
        watcher: Watcher,
    ) -> Result<Outcome> {
        let Self { settings, data, folder, network } = self;
        let job = Job { executor, settings, data, folder, watcher };
        let earlier = earlier_run(settings)
            .map(|run| Ok::<_, Error>(run.model()?.description))
            .transpose()?;
        let checkpoint = match network {
            Some(network) => job.checkpoint_before(Phase::first(settings), network.clone()),
            None => Checkpoint::load(folder, settings)?,
        };
        let mut model = job.simulate(checkpoint, network.is_some())?;
        // A calibration says nothing of other classes.
        if let Some(earlier) = earlier.filter(|earlier| earlier.classes == data.classes) {
            model.description.calibrations = earlier.calibrations;
        }
        job.conclude(model, with_report)
    }
}
