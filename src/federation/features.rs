//! What the pretrained network makes of the recordings, before the downstream phase.

use itertools::Itertools;

use crate::error::Result;
use crate::kernels::{Backbone, Executor, Weights};
use crate::run::TrainingData;
use crate::train::{Inference, Output, Samples};
use crate::vectors::moments;
use crate::watcher::Watcher;

/// Embeddings of length 1 that lie closer together than this are one point.
const COLLAPSED_SPREAD: f32 = 0.01;
/// Recordings of each site on which the spread is measured.
const SPREAD_SAMPLE: usize = 32;

pub struct Pretrained<'a> {
    pub executor: &'a dyn Executor,
    pub backbone: Backbone,
    pub weights: &'a Weights,
    pub data: &'a TrainingData,
    pub watcher: Watcher<'a>,
}

impl Pretrained<'_> {
    /// A row for each of the training recordings at `indices`.
    pub fn outputs(&self, output: Output, indices: &[usize]) -> Result<Vec<Vec<f32>>> {
        let Self { executor, backbone, weights, data, watcher } = *self;
        let mut network = Inference::new(executor, backbone, data.input, output, weights)?;
        let (samples, mut rows) = (Samples::on_host(data.rows()), Vec::new());
        watcher.begin("features", indices.len());
        for chunk in indices.chunks(4 * data.input.inference_batch()) {
            watcher.go_on()?;
            rows.extend(network.run(&samples, chunk)?);
            watcher.advance(chunk.len());
        }
        Ok(rows)
    }

    /// The spread is the root-mean-square distance of a site's embeddings from their mean: near 1
    /// where they point every way. Each site measures its own, so no embedding leaves it.
    pub fn warn_if_collapsed(&self) -> Result<()> {
        let evenly = |all: Vec<usize>| {
            all.iter().copied().step_by(all.len().div_ceil(SPREAD_SAMPLE)).collect_vec()
        };
        let sites =
            self.data.sites().into_values().filter(|all| all.len() > 1).map(evenly).collect_vec();
        let mut rows = self.outputs(Output::Embedding, &sites.concat())?.into_iter();
        let spread = |site: &Vec<usize>| {
            let (_, deviations) = moments(&rows.by_ref().take(site.len()).collect_vec(), 0.0);
            deviations.iter().map(|deviation| deviation.powi(2)).sum::<f32>().sqrt()
        };
        if let Some(widest @ ..COLLAPSED_SPREAD) = sites.iter().map(spread).reduce(f32::max) {
            self.watcher.warn(format!(
                "the representation collapsed in pretraining: all recordings have nearly the same \
                 embedding (spread {widest:.4})\nhint: a backbone of random weights does this; \
                 otherwise check that the recordings differ, and lower `pretrain.learning_rate`"
            ));
        }
        Ok(())
    }
}
