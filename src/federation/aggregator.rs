//! The weight of each update in the global model, as a pure state machine. Updates are taken first
//! in, first out.

use serde::{Deserialize, Serialize};

use crate::run::Aggregation;

/// The least that fairness leaves of an update, so that silent sites cannot stall the others.
const LEAST_FAIR_SHARE: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aggregator {
    /// Updates taken from each site.
    updates: Vec<usize>,
}

impl Aggregator {
    pub fn new(sites: usize) -> Self {
        Self { updates: vec![0; sites] }
    }

    pub fn sites(&self) -> usize {
        self.updates.len()
    }

    /// Makes room for a site that joins late, and returns its index.
    pub fn add_site(&mut self) -> usize {
        self.updates.push(0);
        self.updates.len() - 1
    }

    /// The global model's version: the updates in it.
    pub fn version(&self) -> usize {
        self.updates.iter().sum()
    }

    /// Takes an update that `site` trained from version `base`. Returns the α for Eq. 4, the
    /// weight that the old global model keeps.
    pub fn accept(&mut self, rule: Aggregation, site: usize, base: usize) -> f64 {
        let (sites, version, own) = (self.sites(), self.version(), self.updates[site]);
        // Among equals, every other site sends one update while this one trains.
        let lateness = (1 + version - base) as f64 / sites as f64;
        let mut weight = lateness.max(1.0).powf(-rule.staleness);
        if rule.fair && sites > 1 {
            let others = (version - own) as f64 / (sites - 1) as f64;
            weight *= ((others + 1.0) / (own + 1) as f64).clamp(LEAST_FAIR_SHARE, 1.0);
        }
        self.updates[site] += 1;
        1.0 - (1.0 - rule.alpha) * weight
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    const PAPER: Aggregation = Aggregation {
        alpha: 0.9,
        staleness: 0.0,
        fair: false,
        synchronous: false,
        f16_updates: false,
    };

    /// Each site's summed weight when site 0 sends eight updates to each one of site 1.
    fn weights(rule: Aggregation) -> [f64; 2] {
        let (mut aggregator, mut bases, mut weights) = (Aggregator::new(2), [0; 2], [0.0; 2]);
        for turn in 0..900 {
            let site = usize::from(turn % 9 == 8);
            weights[site] += 1.0 - aggregator.accept(rule, site, bases[site]);
            bases[site] = aggregator.version();
        }
        weights
    }

    #[test]
    fn the_paper_keeps_alpha_of_the_old_model_whoever_sends() {
        assert_relative_eq!(weights(PAPER)[..], [80.0, 10.0][..], epsilon = 1e-9);
    }

    #[test]
    fn fairness_evens_out_a_fast_site() {
        let [fast, slow] = weights(Aggregation { fair: true, ..PAPER });
        assert!((1.0..1.1).contains(&(fast / slow)), "{fast} against {slow}");
    }

    #[test]
    fn only_an_unusually_stale_update_counts_less() {
        let expected = [80.0, 10.0 / 4.5];
        assert_relative_eq!(
            weights(Aggregation { staleness: 1.0, ..PAPER })[..],
            expected[..],
            epsilon = 1e-9
        );
    }
}
