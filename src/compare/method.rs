//! The methods, each as settings of the one trainer.

use serde::{Deserialize, Serialize};

use crate::run::{Schedule, Settings, Work};

/// The one site that holds every recording where they are pooled.
pub(super) const POOL: &str = "pooled";

/// A way to train. The first six are the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// All recordings pooled, with all labels.
    CentralisedSupervised,
    /// All recordings pooled, with pretraining.
    CentralisedSelfSupervised,
    /// FedAvg, with all labels.
    SynchronousSupervised,
    /// FedAvg, with pretraining.
    SynchronousSelfSupervised,
    /// Eq. 4, with all labels.
    AsynchronousSupervised,
    /// Eq. 4, with pretraining: the paper's own method.
    AsynchronousSelfSupervised,
    /// The default settings.
    Default,
    /// The default settings, with FedAvg.
    DefaultSynchronous,
    /// The default settings, with all recordings pooled.
    DefaultPooled,
    /// Each site by itself.
    Alone,
    /// No network: the nearest labelled recordings vote.
    NearestNeighbours,
}

impl Method {
    /// Those compared unless others are named.
    pub const USUAL: [Self; 9] = [
        Self::CentralisedSupervised,
        Self::CentralisedSelfSupervised,
        Self::SynchronousSupervised,
        Self::SynchronousSelfSupervised,
        Self::AsynchronousSupervised,
        Self::AsynchronousSelfSupervised,
        Self::Default,
        Self::Alone,
        Self::NearestNeighbours,
    ];

    /// As on the command line.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().expect("a method is a plain name").to_owned()
    }

    /// Whether it starts from the paper's recipe.
    pub fn is_the_papers(self) -> bool {
        self <= Self::AsynchronousSelfSupervised
    }

    /// Whether it sees every label, however many are hidden from the others.
    pub fn is_supervised(self) -> bool {
        matches!(
            self,
            Self::CentralisedSupervised
                | Self::SynchronousSupervised
                | Self::AsynchronousSupervised
        )
    }

    pub(super) fn pools(self) -> bool {
        matches!(
            self,
            Self::CentralisedSupervised | Self::CentralisedSelfSupervised | Self::DefaultPooled
        )
    }

    /// Its settings for so many sites, from the paper's recipe or ours. Methods that start from
    /// the same recipe train on equally many recordings.
    pub(super) fn settings(self, recipe: &Settings, sites: usize) -> Settings {
        let mut settings = recipe.for_sites(sites);
        let Settings { pretrain, downstream, aggregation, .. } = &mut settings;
        if self.is_supervised() || self == Self::Alone {
            pretrain.rounds = 0;
            federate(downstream, self != Self::Alone, sites);
        }
        aggregation.synchronous = matches!(
            self,
            Self::SynchronousSupervised
                | Self::SynchronousSelfSupervised
                | Self::DefaultSynchronous
        );
        if self.pools() {
            // With one site and α = 0, federated training is plain training.
            aggregation.alpha = 0.0;
            federate(downstream, true, sites);
            for schedule in [pretrain, downstream] {
                if let Work::Epochs(_) = schedule.work {
                    schedule.rounds = schedule.rounds.div_ceil(sites);
                }
            }
            let fastest = recipe.sites.values().filter_map(|site| site.speed).reduce(f64::max);
            settings.sites.clear();
            settings.sites.entry(POOL.into()).or_default().speed = fastest;
        }
        settings
    }
}

/// Keeps the work the same: federated rounds are counted over all sites, and others for each.
fn federate(schedule: &mut Schedule, federated: bool, sites: usize) {
    schedule.rounds = match (schedule.federated, federated) {
        (false, true) => schedule.rounds * sites,
        (true, false) => schedule.rounds.div_ceil(sites),
        _ => schedule.rounds,
    };
    schedule.federated = federated;
}
