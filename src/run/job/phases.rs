//! Runs a phase to its end, with checkpoints on the way.

use std::time::{Duration, Instant};

use super::Job;
use crate::error::{Error, Result};
use crate::federation::{LocalSites, Phase, Simulation};
use crate::kernels::Weights;
use crate::run::{Checkpoint, FleetData};
use crate::{diagnose::*, train::*, watcher::*};

pub const CHECKPOINT_EVERY: Duration = Duration::from_secs(30);

impl Job<'_> {
    /// The sites at the start of a phase. `features` are from [`Self::cache_features`].
    pub fn local_sites<'s>(
        &'s self,
        phase: Phase,
        data: &'s FleetData,
        features: Option<&'s Samples>,
        start: &Weights,
    ) -> Result<LocalSites<'s>> {
        self.watcher.begin("preparing", 0);
        let inputs = match features {
            Some(features) => (Input::Features(self.settings.backbone.features()), features),
            None => (data.input, &data.samples),
        };
        LocalSites::new(self.executor, phase, self.settings, data, inputs, start)
    }

    /// Runs the checkpoint's phase to its end. On any error but a stop, the last checkpoint stays.
    pub(super) fn run_phase<'s>(
        &'s self,
        checkpoint: &mut Checkpoint,
        data: &'s FleetData,
        features: Option<&'s Samples>,
    ) -> Result<Simulation<'s>> {
        let (phase, tell) = (checkpoint.journal.phase, self.watcher.tell);
        let local = self.local_sites(phase, data, features, &checkpoint.start)?;
        let mut simulation = Simulation::new(local, &checkpoint.start)?;
        checkpoint.journal.choices = self.executor.choices();
        if let Some(progress) = checkpoint.journal.progress.take() {
            simulation.restore(&std::mem::take(&mut checkpoint.tensors), progress)?;
        } else {
            // An earlier run is replaced only once this one is known to fit the device.
            if !std::mem::replace(&mut checkpoint.has_folder, true) {
                self.folder.begin(self.settings, &data.listing)?;
            }
            checkpoint.save(self.folder, simulation.snapshot()?)?;
        }
        let name = phase.name();
        tell(Event::Stage { name, done: simulation.rounds_done(), total: simulation.rounds() });
        let mut saved = Instant::now();
        while simulation.rounds_done() < simulation.rounds() {
            let update = match simulation.advance(self.watcher) {
                Err(Error::Stopped) => {
                    checkpoint.save(self.folder, simulation.snapshot()?)?;
                    return Err(Error::Stopped);
                }
                result => result?,
            };
            tell(Event::Advance { steps: 1, loss: Some(update.loss) });
            checkpoint.journal.updates.push(update);
            if saved.elapsed() >= CHECKPOINT_EVERY
                || simulation.rounds_done() == simulation.rounds()
            {
                checkpoint.save(self.folder, simulation.snapshot()?)?;
                saved = Instant::now();
            }
        }
        for site in simulation.local.sites.iter().filter(|site| site.progress.rounds == 0) {
            tell(phase.ended_without(&site.name));
        }
        Ok(simulation)
    }

    /// Step 4.
    pub(super) fn downstream(
        &self,
        checkpoint: &mut Checkpoint,
        data: &FleetData,
    ) -> Result<TrainedModel> {
        let features = self.cache_features(data, &checkpoint.start)?;
        let simulation = self.run_phase(checkpoint, data, features.as_ref())?;

        let mut weights = Phase::Downstream.frozen_part(self.settings, &checkpoint.start)?;
        let mut description = self.describe(data);
        if self.settings.downstream.federated {
            weights.insert_all("", simulation.global()?);
        } else {
            for (index, site) in simulation.local.sites.iter().enumerate() {
                weights.insert_all(
                    &TrainedModel::site_prefix(index),
                    simulation.local.named(&site.state.weights)?,
                );
                description.sites.push(site.name.clone());
            }
        }
        Ok(TrainedModel { description, weights })
    }

    /// Of a model that all sites share.
    fn describe(&self, data: &FleetData) -> Description {
        let (kinds, classes) = (data.kinds.clone(), data.classes.clone());
        Description::new(self.settings, data.input, kinds, data.encoding.clone(), classes)
    }
}
