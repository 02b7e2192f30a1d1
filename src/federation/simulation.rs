//! One phase of a federation in one process. Sites take turns on one device, in the order in which
//! their updates would arrive, so the seed alone fixes the run.

use serde::{Deserialize, Serialize};

use super::aggregator::Aggregator;
use super::drift;
use super::server::{Server, Step};
use super::site::{Site, SiteProgress};
use super::sites::Sites;
use super::update::{Update, as_sent};
use crate::diagnose::TrainedModel;
use crate::error::Result;
use crate::kernels::Weights;
use crate::run::Schedule;
use crate::watcher::Watcher;

const GLOBAL: &str = "global.";

/// With the tensors, all that a phase needs to go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    aggregator: Aggregator,
    sites: Vec<SiteProgress>,
}

pub struct Simulation<'a> {
    pub sites: Sites<'a>,
    pub server: Server<'a>,
    schedule: Schedule,
}

impl<'a> Simulation<'a> {
    /// `start` is the network that the sites have received.
    pub fn new(sites: Sites<'a>, start: Weights) -> Result<Self> {
        let mut server = Server::beside(&sites, start)?;
        server.aggregator = Aggregator::new(sites.all.len());
        Ok(Self { schedule: sites.phase.schedule(sites.settings), sites, server })
    }

    pub fn rounds_done(&self) -> usize {
        self.sites.all.iter().map(|site| site.progress.rounds).sum()
    }

    pub fn rounds(&self) -> usize {
        let (Schedule { rounds, federated, .. }, sites) = (self.schedule, self.sites.all.len());
        match (federated, self.is_synchronous()) {
            (false, _) => rounds * sites,
            (_, true) => rounds.next_multiple_of(sites),
            _ => rounds,
        }
    }

    fn is_synchronous(&self) -> bool {
        self.schedule.federated && self.sites.settings.aggregation.synchronous
    }

    /// When the server takes a site's next update.
    fn arrival(&self, site: &Site) -> f64 {
        let time = |one: &Site| one.time_for(site.progress.rounds + 1);
        match self.is_synchronous() {
            true => self.sites.all.iter().map(time).fold(0.0, f64::max),
            false => time(site),
        }
    }

    /// Steps 2 and 3 for the update that arrives next; ties go to the first site.
    pub fn advance(&mut self, watcher: Watcher) -> Result<Update> {
        let (Schedule { rounds, federated, .. }, round) = (self.schedule, self.rounds_done() + 1);
        let (index, site) = (self.sites.all.iter().enumerate())
            .filter(|(_, site)| site.progress.rounds < rounds)
            .min_by(|(_, a), (_, b)| self.arrival(a).total_cmp(&self.arrival(b)))
            .expect("rounds remain");
        let (time, base, site) = (self.arrival(site), site.progress.base, site.name.clone());
        let in_f16 = federated && self.sites.settings.aggregation.f16_updates;
        let received = in_f16.then(|| self.sites.weights(index)).transpose()?;
        let loss = self.sites.train(index, watcher)?;
        let Site { progress, state, .. } = &mut self.sites.all[index];
        progress.base = progress.rounds;
        let (executor, incoming) = (self.sites.learner.executor, &self.server.incoming);
        drift::shared(state).try_for_each(|(array, at)| executor.copy(array, incoming, at))?;
        if let Some(received) = received {
            self.server.receive(&as_sent(received, &self.sites.weights(index)?))?;
        }
        let staleness = federated.then(|| self.server.aggregator.version() - base);
        let alpha = federated.then(|| self.mix(index, base)).transpose()?;
        let outvoted = self.sites.all[index].is_outvoted();
        Ok(Update { phase: self.sites.phase, round, site, time, loss, staleness, alpha, outvoted })
    }

    /// Mixes a site's update into the global model, and sends that to whoever waits. Returns α.
    fn mix(&mut self, index: usize, base: usize) -> Result<f64> {
        let (sites, mut waiting, mut alpha) = (&self.sites.all, index..index + 1, None);
        if self.is_synchronous() {
            // FedAvg, as a running mean of the round's updates by the size of their sites.
            let size = |sites: &[Site]| sites.iter().map(|site| site.examples.len()).sum::<usize>();
            alpha = Some(size(&sites[..index]) as f64 / size(&sites[..=index]) as f64);
            waiting = 0..if index + 1 == sites.len() { sites.len() } else { 0 };
        }
        let alpha = self.server.accept(index, base, alpha)?;
        let (executor, global) = (self.sites.learner.executor, &self.server.global);
        let rate = self.sites.settings.transfer.drift_correction;
        for Site { state, progress, .. } in &mut self.sites.all[waiting] {
            drift::receive(executor, state, global, rate)?;
            progress.base = self.server.aggregator.version();
        }
        Ok(alpha)
    }

    pub fn end(self) -> Result<Step> {
        if self.schedule.federated {
            return self.server.end();
        }
        let mut own = Weights::default();
        for index in 0..self.sites.all.len() {
            own.insert_all(&TrainedModel::site_prefix(index), self.sites.weights(index)?);
        }
        self.server.end_with(own)
    }

    pub fn snapshot(&self) -> Result<(Weights, Progress)> {
        let (mut tensors, sites) = self.sites.snapshot()?;
        tensors.insert_all(
            GLOBAL,
            self.sites.finite(&self.sites.learner.executor.read(&self.server.global)?)?,
        );
        Ok((tensors, Progress { aggregator: self.server.aggregator.clone(), sites }))
    }

    pub fn restore(&mut self, tensors: &Weights, progress: Progress) -> Result<()> {
        self.sites.restore(tensors, progress.sites)?;
        self.server.restore(progress.aggregator, &tensors.under(GLOBAL))
    }
}
