//! One phase of a federation. Sites take turns on one device, in the order in which their updates
//! would arrive, so the seed alone fixes the run.

use serde::{Deserialize, Serialize};

use super::aggregator::Aggregator;
use super::local_sites::LocalSites;
use super::mixer::Mixer;
use super::phase::Update;
use super::site::{Site, SiteProgress};
use crate::error::Result;
use crate::kernels::Weights;
use crate::run::Schedule;
use crate::watcher::Watcher;

const GLOBAL: &str = "global.";

/// With the arrays, all that a phase needs to go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    aggregator: Aggregator,
    sites: Vec<SiteProgress>,
}

pub struct Simulation<'a> {
    pub local: LocalSites<'a>,
    schedule: Schedule,
    aggregator: Aggregator,
    /// Mixes the learner's weights into the global model.
    mixer: Mixer<'a>,
}

impl<'a> Simulation<'a> {
    /// `weights` are those that the sites have received.
    pub fn new(local: LocalSites<'a>, weights: &Weights) -> Result<Self> {
        let learner = &local.learner;
        Ok(Self {
            schedule: local.phase.schedule(local.settings),
            aggregator: Aggregator::new(local.sites.len()),
            mixer: Mixer::new(
                learner.executor,
                &learner.layout.pack(weights)?,
                &learner.state.weights,
            )?,
            local,
        })
    }

    pub fn rounds_done(&self) -> usize {
        self.local.sites.iter().map(|site| site.progress.rounds).sum()
    }

    pub fn rounds(&self) -> usize {
        let (Schedule { rounds, federated, .. }, sites) = (self.schedule, self.local.sites.len());
        match (federated, self.is_synchronous()) {
            (false, _) => rounds * sites,
            (_, true) => rounds.next_multiple_of(sites),
            _ => rounds,
        }
    }

    fn is_synchronous(&self) -> bool {
        self.schedule.federated && self.local.settings.aggregation.synchronous
    }

    /// When the server takes a site's next update.
    fn arrival(&self, site: &Site) -> f64 {
        let time = |one: &Site| one.time_for(site.progress.rounds + 1);
        match self.is_synchronous() {
            true => self.local.sites.iter().map(time).fold(0.0, f64::max),
            false => time(site),
        }
    }

    /// Steps 2 and 3 for the update that arrives next; ties go to the first site.
    pub fn advance(&mut self, watcher: Watcher) -> Result<Update> {
        let (Schedule { rounds, federated, .. }, round) = (self.schedule, self.rounds_done() + 1);
        let (index, site) = (self.local.sites.iter().enumerate())
            .filter(|(_, site)| site.progress.rounds < rounds)
            .min_by(|(_, a), (_, b)| self.arrival(a).total_cmp(&self.arrival(b)))
            .expect("rounds remain");
        let (time, base) = (self.arrival(site), site.progress.base);
        let loss = self.local.train(index, watcher)?;
        let site = &mut self.local.sites[index];
        let mut update = Update {
            phase: self.local.phase,
            round,
            site: site.name.clone(),
            time,
            loss,
            staleness: None,
            alpha: None,
        };
        site.progress.base = site.progress.rounds;
        if federated {
            update.staleness = Some(self.aggregator.version() - base);
            update.alpha = Some(self.mix(index, base)?);
        }
        Ok(update)
    }

    /// Mixes a site's update into the global model, and sends that to whoever waits. Returns α.
    fn mix(&mut self, index: usize, base: usize) -> Result<f64> {
        let mut alpha = self.aggregator.accept(self.local.settings.aggregation, index, base);
        let (mut waiting, count) = (index..index + 1, self.local.sites.len());
        if self.is_synchronous() {
            // FedAvg, as a running mean of the round's updates by the size of their sites.
            let size = |sites: &[Site]| sites.iter().map(|site| site.examples.len()).sum::<usize>();
            let sites = &self.local.sites;
            alpha = size(&sites[..index]) as f64 / size(&sites[..=index]) as f64;
            waiting = 0..if index + 1 == count { count } else { 0 };
        }
        self.mixer.mix(alpha)?;
        for site in &mut self.local.sites[waiting] {
            self.local.learner.executor.copy(&self.mixer.global, &site.state.weights)?;
            site.progress.base = self.aggregator.version();
        }
        Ok(alpha)
    }

    pub fn global(&self) -> Result<Weights> {
        self.local.named(&self.mixer.global)
    }

    pub fn snapshot(&self) -> Result<(Weights, Progress)> {
        let (mut tensors, sites) = self.local.snapshot()?;
        tensors.insert_all(GLOBAL, self.global()?);
        Ok((tensors, Progress { aggregator: self.aggregator.clone(), sites }))
    }

    pub fn restore(&mut self, tensors: &Weights, progress: Progress) -> Result<()> {
        self.aggregator = progress.aggregator;
        self.local.restore(tensors, progress.sites)?;
        self.local.set(&self.mixer.global, &tensors.under(GLOBAL))
    }
}
