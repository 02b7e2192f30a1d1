//! The last step of training: from a network to a model whose verdicts can be acted on.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::calibration::Calibration;
use super::diagnoser::Examiner;
use super::diagnosis::Case;
use super::model::TrainedModel;
use super::novelty::Familiarity;
use crate::data::encoding::Sample;
use crate::data::spread_over;
use crate::error::Result;
use crate::kernels::Executor;
use crate::run::VerdictSettings;
use crate::watcher::Watcher;

/// Of each class, and of the unlabelled recordings.
const MOST_MEMBERS: usize = 1024;
/// A class with fewer labels is described by the unlabelled recordings that it is sure of, too.
const ENOUGH_LABELS: usize = 32;

pub struct Calibrator<'a> {
    pub executor: &'a dyn Executor,
    pub settings: VerdictSettings,
    pub training: &'a [Sample],
    pub validation: &'a [Sample],
    pub watcher: Watcher<'a>,
}

impl Calibrator<'_> {
    /// Adds a calibration and what is familiar to each of the model's networks. A calibration that
    /// it has from an earlier run stays only if nothing is left to validate on.
    pub fn finish(&self, mut model: TrainedModel) -> Result<TrainedModel> {
        let sites = model.description.sites.clone();
        let mut calibrations = Vec::new();
        for network in 0..sites.len().max(1) {
            let site = sites.get(network);
            let own = |one: &&Sample| site.is_none_or(|site| *site == one.entry.site);
            calibrations.push(self.calibration(&model, self.validation.iter().filter(own))?);
            if !self.settings.novelty {
                continue;
            }
            let members = self.members(&model, self.training.iter().filter(own))?;
            let members: Vec<_> = (members.iter())
                .map(|(case, class)| (&case.diagnosis.evidence.features[..], *class))
                .collect();
            if let Some(familiarity) = Familiarity::fit(&members) {
                let prefix = site.map(|_| TrainedModel::site_prefix(network)).unwrap_or_default();
                model.weights.insert_all(&prefix, familiarity.tensors());
            }
        }
        model.description.calibrations = calibrations;
        Ok(model)
    }

    /// Each recording that is not blank, with its label or else its diagnosis, if the model has that class.
    fn classed<'e>(
        &self,
        model: &TrainedModel,
        samples: impl Iterator<Item = &'e Sample>,
        stage: &'static str,
    ) -> Result<impl Iterator<Item = (Case, usize)>> {
        let Self { executor, watcher, .. } = *self;
        let cases = Examiner { executor, model, site: None, watcher }.samples(stage, samples)?;
        Ok(cases.into_iter().filter(|case| !case.diagnosis.evidence.blank).filter_map(|case| {
            let class = case.entry.class.as_ref().unwrap_or(&case.diagnosis.class);
            model.description.classes.binary_search(class).ok().map(|class| (case, class))
        }))
    }

    fn calibration<'e>(
        &self,
        model: &TrainedModel,
        validation: impl Iterator<Item = &'e Sample>,
    ) -> Result<Calibration> {
        let cases: Vec<_> = self.classed(model, validation, "calibrating")?.collect();
        let trials: Vec<_> = cases
            .iter()
            .map(|(case, class)| (&case.diagnosis.evidence.logits[..], *class))
            .collect();
        let (is_defect, pairs) = (model.description.defects(), &model.description.pairs);
        let fitted = Calibration::fit(&trials, &is_defect, pairs, self.settings);
        let earlier = model.description.calibrations.first().copied();
        if let Some(earlier) = earlier.filter(|earlier| trials.is_empty() && earlier.recordings > 0)
        {
            let text = "nothing is held out for validation, so the earlier run's calibration stays";
            self.watcher.note(text);
            return Ok(earlier);
        }
        let (defects, max_miss) = (fitted.defects, self.settings.max_miss);
        if trials.is_empty() && self.settings.validation > 0.0 {
            self.watcher.note(
                "nothing is held out for validation, so confidence is not calibrated, and \
                 verdict.max_miss has no effect",
            );
        } else if !trials.is_empty() && fitted.least_miss() > max_miss {
            self.watcher.warn(format!(
                "{defects} validation defects are too few to confirm that a share of at most {max_miss} is missed\n\
                 hint: label more defects, or raise `verdict.validation`"
            ));
        }
        Ok(fitted)
    }

    /// The recordings that stand for the classes, each once. Labels come first, so that a new kind
    /// of defect among the unlabelled recordings stays unfamiliar.
    fn members<'e>(
        &self,
        model: &TrainedModel,
        training: impl Iterator<Item = &'e Sample>,
    ) -> Result<Vec<(Case, usize)>> {
        let mut by_class =
            BTreeMap::from_iter(training.into_group_map_by(|one| one.entry.class.as_ref()));
        let scarce: HashSet<_> = (model.description.classes.iter())
            .positions(|class| by_class.get(&Some(class)).map_or(0, Vec::len) < ENOUGH_LABELS)
            .collect();
        if scarce.is_empty() {
            by_class.remove(&None);
        }
        let chosen = by_class.values().flat_map(|all| spread_over(all, MOST_MEMBERS)).copied();
        let stands_for = |(case, class): &(Case, usize)| {
            let sure = case.diagnosis.confidence >= self.settings.sure;
            case.entry.class.is_some() || sure && scarce.contains(class)
        };
        let members = self.classed(model, chosen, "surveying")?.filter(stands_for);
        Ok(members.unique_by(|(case, _)| case.diagnosis.evidence.fingerprint).collect())
    }
}
