//! The end of a run.

use super::Job;
use crate::data::Entry;
use crate::error::Result;
use crate::run::FleetData;
use crate::{diagnose::*, run::*};

#[derive(Debug)]
pub struct Outcome {
    pub model: TrainedModel,
    /// Absent if there was nothing to test on.
    pub evaluation: Option<Evaluation>,
    /// How far apart the pretrained embeddings lie; see [`spread`].
    pub spread: Option<f32>,
    /// The recordings that it trained on, labelled or not.
    pub training: Vec<Entry>,
}

impl Job<'_> {
    /// How every run ends where there are recordings: it calibrates, stores and scores the model.
    pub fn conclude(
        &self,
        data: &FleetData,
        mut model: TrainedModel,
        spread: Option<f32>,
    ) -> Result<Outcome> {
        let Self { executor, folder, watcher, .. } = *self;
        // In a fleet, only the site knows these.
        (model.description.encoding, model.description.harmless) =
            (data.encoding.clone(), data.harmless.clone());
        let unknown =
            |class: &&String| !data.classes.contains(class) && !usual_harmless().contains(class);
        for class in data.harmless.iter().filter(unknown) {
            self.watcher
                .warn(format!("dataset.toml calls {class:?} harmless, but there is no such class"));
        }
        let (settings, training, validation) =
            (VerdictSettings::of(self.settings), &data.training, &data.validation);
        let model =
            Calibrator { executor, settings, training, validation, watcher }.finish(model)?;
        folder.write_model(&model)?;
        let test = self.scorable(data, &model);
        let score =
            || evaluate(executor, &model, &test, None, &folder.trained_on(), &data.split, watcher);
        let evaluation = (!test.is_empty()).then(score).transpose()?;
        folder.finish(evaluation.as_ref())?;
        Ok(Outcome { model, evaluation, spread, training: training.clone() })
    }

    /// The labelled test recordings for which there is a model.
    fn scorable(&self, data: &FleetData, model: &TrainedModel) -> Vec<Entry> {
        let sites = &model.description.sites;
        let labelled = data.test.iter().filter(|entry| entry.class.is_some()).cloned();
        let (test, foreign): (Vec<_>, Vec<_>) =
            labelled.partition(|entry| sites.is_empty() || sites.contains(&entry.site));
        if !foreign.is_empty() {
            self.watcher.warn(format!(
                "{} test recordings are not scored, as their sites have no model\n\
                 hint: score them with `ssafl evaluate --site`",
                foreign.len()
            ));
        } else if test.is_empty() && (self.test.is_some() || self.settings.data.holdout > 0.0) {
            self.watcher.warn("the model is not scored: there are no labelled test recordings");
        }
        test
    }
}
