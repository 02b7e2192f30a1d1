//! What the pretrained network makes of the recordings, before the downstream phase.

use super::Job;
use crate::error::Result;
use crate::kernels::Weights;
use crate::run::FleetData;
use crate::train::*;

/// Embeddings of length 1 that lie closer together than this are one point.
const COLLAPSED_SPREAD: f32 = 0.01;
/// Recordings of each site on which the spread is measured.
const SPREAD_SAMPLE: usize = 32;

impl Job<'_> {
    fn inference(&self, data: &FleetData, output: Output, weights: &Weights) -> Result<Inference> {
        Inference::new(
            self.executor,
            self.settings.backbone,
            data.input,
            output,
            weights,
            data.input.inference_batch(),
        )
    }

    /// Each site measures its own, so no embedding leaves it.
    pub fn measure_spread(&self, data: &FleetData, weights: &Weights) -> Result<Option<f32>> {
        let mut inference = self.inference(data, Output::Embedding, weights)?;
        let mut widest = None;
        for examples in data.sites.values().filter(|examples| examples.len() > 1) {
            self.watcher.go_on()?;
            let evenly = examples.iter().step_by(examples.len().div_ceil(SPREAD_SAMPLE));
            let indices: Vec<_> = evenly.map(|example| example.sample).collect();
            widest =
                Some(spread(&inference.run(&data.samples, &indices)?).max(widest.unwrap_or(0.0)));
        }
        Ok(widest)
    }

    pub fn warn_if_collapsed(&self, spread: Option<f32>) {
        if let Some(spread) = spread.filter(|&spread| spread < COLLAPSED_SPREAD) {
            self.watcher.warn(format!(
                "the representation collapsed in pretraining: all recordings have nearly the same \
                 embedding (spread {spread:.4})\nhint: a backbone of random weights does this; \
                 otherwise check that the recordings differ, and lower pretrain.learning_rate"
            ));
        }
    }

    /// The frozen backbone's output for each labelled recording, at the recording's own index, if
    /// it stays the same throughout the downstream phase.
    pub fn cache_features(&self, data: &FleetData, weights: &Weights) -> Result<Option<Samples>> {
        if !self.settings.downstream.frozen || self.settings.downstream.augment {
            return Ok(None);
        }
        let labelled = data.sites.values().flatten().filter(|example| example.class.is_some());
        let indices: Vec<_> = labelled.map(|example| example.sample).collect();
        self.watcher.begin("features", indices.len());
        let mut inference = self.inference(data, Output::Features, weights)?;
        let len = self.settings.backbone.features();
        let mut table = vec![0.0; len * data.listing.len()];
        for batch in indices.chunks(data.input.inference_batch()) {
            self.watcher.go_on()?;
            for (index, row) in batch.iter().zip(inference.run(&data.samples, batch)?) {
                table[index * len..][..len].copy_from_slice(&row);
            }
            self.watcher.advance(batch.len());
        }
        let mut samples = Samples::new(len, Samples::DEVICE_ROOM);
        samples.extend(self.executor, &table)?;
        Ok(Some(samples.settle(self.executor)?))
    }
}
