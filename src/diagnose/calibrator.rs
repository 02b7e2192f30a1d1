//! The last step of training: from a network to a model whose verdicts can be acted on.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::calibration::TrialSums;
use super::diagnoser::Examiner;
use super::diagnosis::Case;
use super::model::TrainedModel;
use super::novelty::MemberSums;
use super::sums::Sums;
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
    /// The sites whose labels say nothing of how far to trust the network.
    pub outvoted: &'a [String],
    pub watcher: Watcher<'a>,
}

impl Calibrator<'_> {
    /// Adds a calibration and what is familiar to each of the model's networks. In one process no
    /// sum leaves a site, so the sites that share a network give their sums as one.
    pub fn finish(&self, mut model: TrainedModel) -> Result<TrainedModel> {
        let sites = model.description.sites.clone();
        let mut calibrations = Vec::new();
        for network in 0..sites.len().max(1) {
            let sums = vec![self.sums(&model, sites.get(network))?];
            calibrations.push(Sums::merge(
                sums,
                (&mut model, network),
                self.settings,
                self.watcher,
            ));
        }
        model.description.calibrations = calibrations;
        Ok(model)
    }

    /// Over the recordings of `site`, or over all.
    pub fn sums(&self, model: &TrainedModel, site: Option<&String>) -> Result<Sums> {
        let own = |one: &&Sample| site.is_none_or(|site| *site == one.entry.site);
        let cases =
            self.classed(model, self.validation.iter().filter(own), "calibrating")?.collect_vec();
        let (is_defect, pairs) = (model.description.defects(), &model.description.pairs);
        let sum = |cases: Vec<&(Case, usize)>| {
            let trials = (cases.iter())
                .filter(|(case, _)| !self.outvoted.contains(&case.entry.site))
                .map(|(case, class)| (&case.diagnosis.evidence.logits[..], *class))
                .collect_vec();
            TrialSums::new(&trials, &is_defect, pairs)
        };
        let trials = sum(cases.iter().collect());

        let novelty = self.settings.novelty;
        let surveyed = self.training.iter().filter(|one| novelty || one.entry.class.is_some());
        let cases = self.members(model, surveyed.filter(own))?;
        let labelled = sum(cases.iter().filter(|(case, _)| case.entry.class.is_some()).collect());
        let members = (cases.iter().filter(|_| novelty))
            .map(|(case, class)| (&case.diagnosis.evidence.features[..], *class))
            .collect_vec();
        Ok(Sums { trials, labelled, members: MemberSums::new(&members) })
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
