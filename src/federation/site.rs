//! A site and its round: the local part of the paper's Algorithm 1.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::contradiction::{Doubted, Examinations};
use crate::error::{Error, Result};
use crate::kernels::{AdamStep, Random};
use crate::train::{Example, Learner, Pool, Samples, Sampling, State};
use crate::watcher::Watcher;

pub struct Site {
    pub name: String,
    pub examples: Vec<Example>,
    /// The samples that may get pseudo-labels.
    pub unlabelled: Vec<usize>,
    pub anchors: Arc<[Example]>,
    pub doubted: Doubted,
    pub sampling: Sampling,
    pub speed: f64,
    pub random: Random,
    /// The model that it last received, with its own moments and, if it keeps one, its target.
    pub state: State,
    pub progress: SiteProgress,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SiteProgress {
    pub rounds: usize,
    pub steps: u64,
    /// The version of the model that it last received.
    pub base: usize,
    #[serde(default)]
    pub examinations: Examinations,
}

impl Site {
    /// Whether it leaves out its doubted labels.
    pub fn is_outvoted(&self) -> bool {
        self.progress.examinations.have_failed()
    }

    /// The simulated time that so many of its rounds take. A site of speed 1 trains on one recording
    /// in a unit of time.
    pub fn time_for(&self, rounds: usize) -> f64 {
        (rounds * self.sampling.recordings(self.examples.len())) as f64 / self.speed
    }

    /// The random numbers of its next round.
    pub fn round_random(&self) -> Random {
        self.random.fork(self.progress.rounds as u64)
    }

    /// Trains one round and returns its mean loss. The update is the site's weights. `adam`
    /// gives the optimiser's numbers for a step. A round that fails or is stopped leaves the site as it was.
    pub fn round(
        &mut self,
        learner: &mut Learner,
        samples: &Samples,
        pool: &Pool,
        adam: impl Fn(u64) -> AdamStep,
        watcher: Watcher,
    ) -> Result<f32> {
        let executor = learner.executor;
        self.state.copy_to(executor, &learner.state)?;
        if let (Some(target), None) = (&learner.state.target, &self.state.target) {
            executor.copy(&self.state.weights, target, 0)?;
        }
        let mut steps = self.progress.steps;
        for batch in self.sampling.round(self.examples.len(), pool, self.round_random()) {
            watcher.go_on()?;
            steps += 1;
            learner.step(samples, &batch, adam(steps))?;
        }
        let loss = learner.take_loss()?;
        if !loss.is_finite() {
            return Err(Error::Diverged(format!("the loss of site {:?}", self.name)));
        }
        learner.state.copy_to(executor, &self.state)?;
        self.progress.rounds += 1;
        self.progress.steps = steps;
        Ok(loss)
    }
}
