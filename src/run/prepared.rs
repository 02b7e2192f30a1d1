//! A run with all sites in this process, up to the point where it needs a device.

use std::collections::HashMap;

use itertools::Itertools;

use super::changed_data::{check_same_sites_and_classes, reload};
use super::starting_weights::{add_noise_class, earlier_run, starting_backbone, starting_heads};
use super::{Checkpoint, Dataset, Job, Outcome, RunFolder, Settings, TrainingData};

use crate::error::{Error, Result};
use crate::federation::Phase;
use crate::kernels::{Executor, Weights, afford_on_host};
use crate::watcher::Watcher;

/// What to do about a run that is already in the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Refuse to start.
    New,
    /// Replace it.
    Overwrite,
    /// Continue it from its checkpoint, begin it if there is none, and leave a finished one as it
    /// is. The settings, the sites and the classes must be the same; recordings may come and go.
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

fn count_sites(settings: &Settings, dataset: &Dataset) -> usize {
    let named = dataset.entries.iter().map(|entry| &entry.site).unique().count();
    settings.data.deal_to.unwrap_or(named)
}

fn settings_for(settings: &Settings, dataset: &Dataset) -> Settings {
    settings.for_sites(count_sites(settings, dataset))
}

impl<'a> Prepared<'a> {
    /// Whether resuming has nothing left to do. Refuses a finished run of other settings.
    pub fn has_finished(
        settings: &Settings,
        dataset: &Dataset,
        folder: &RunFolder,
    ) -> Result<bool> {
        if folder.fleet_state().exists() {
            let hint =
                "go on with the `ssafl fleet` command that began it, or choose another folder";
            return Err(Error::at(folder.path(), "holds a fleet's run", hint));
        }
        if folder.is_finished() && folder.has_begun() {
            let then = folder.settings()?.to_toml();
            folder.check_same_settings(&then, &settings_for(settings, dataset))?;
        }
        Ok(folder.is_finished())
    }

    pub fn new(
        settings: &Settings,
        dataset: &Dataset,
        folder: &'a RunFolder,
        start: Start,
        watcher: Watcher,
    ) -> Result<Self> {
        let settings = settings_for(settings, dataset);
        settings.check()?;
        // What can fail quickly comes before the reading.
        check_memory(&settings, dataset)?;
        let (mut network, fingerprint) = match start {
            Start::New if folder.holds_a_run() => return Err(folder.refuse_overwriting()),
            Start::Resume if folder.checkpoint().exists() => {
                (None, Some(Checkpoint::load(folder, &settings)?.data))
            }
            _ => (Some(starting_backbone(&settings)?), None),
        };
        let parts = earlier_run(&settings).map_or_else(HashMap::new, |run| run.parts());
        let mut data = match fingerprint {
            Some(then) => reload(&settings, dataset, (folder, then), parts, watcher)?,
            None => TrainingData::load(&settings, dataset, parts, watcher)?,
        };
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
        data.check_classes()?;
        if add_noise_class(&settings, &mut data.classes) && !data.harmless.contains(&"noise".into())
        {
            data.harmless.push("noise".into());
        }
        data.check_sites(&settings)?;
        if fingerprint.is_some() {
            check_same_sites_and_classes(folder, &data)?;
            folder.write_listing(&data.listing)?;
        }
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

/// Refuses more sites than this machine can simulate.
fn check_memory(settings: &Settings, dataset: &Dataset) -> Result<()> {
    // The device's, and the checkpoint's while it is written or read.
    const COPIES: usize = 2;
    let classes = dataset.entries.iter().filter_map(|entry| entry.class.as_ref()).unique().count();
    let of_a_site = |phase: Phase| {
        let (schedule, task) = (phase.schedule(settings), phase.task(settings, classes.max(2)));
        // The weights and Adam's two moments, and the target network or the correction.
        let arrays = if phase == Phase::Pretrain || phase.corrects_drift(settings) { 4 } else { 3 };
        COPIES * arrays * size_of::<f32>() * task.layout(settings.backbone, schedule.frozen).len
    };
    let sites = count_sites(settings, dataset).min(dataset.entries.len());
    let each = of_a_site(Phase::first(settings)).max(of_a_site(Phase::Downstream));
    afford_on_host(sites * each, None).map_err(|_| {
        let cause = format!(
            "{sites} sites in one process need {} MiB of memory, {} MiB each, and less is free",
            (sites * each) >> 20,
            each >> 20
        );
        Error::invalid(cause, "put the recordings into fewer sites' folders, or use a fleet")
    })
}
