//! What a site's recordings say of a trained network. The sums of all sites together give the
//! model's calibration and what is familiar to it.

use std::path::Path;

use super::calibration::{Calibration, TrialSums};
use super::histogram::Histogram;
use super::model::{Description, TrainedModel};
use super::novelty::{Familiarity, MemberSums, SUPPORT};
use crate::error::{Error, Result};
use crate::kernels::{Values, Weights};
use crate::run::VerdictSettings;
use crate::watcher::Watcher;
use crate::weights;

pub struct Sums {
    pub(super) trials: TrialSums,
    /// Of the labelled training recordings.
    pub(super) labelled: TrialSums,
    pub(super) members: MemberSums,
}

/// A file's metadata. Its tensors are the classes' means and directions.
#[derive(serde::Serialize, serde::Deserialize)]
struct Counts {
    trials: TrialSums,
    labelled: TrialSums,
    distances: Histogram,
}

impl Sums {
    /// As they may leave a site: none is over fewer than eight recordings.
    pub fn into_file(self, settings: VerdictSettings) -> Vec<u8> {
        let MemberSums { classes, distances } = self.members.over_at_least(SUPPORT);
        let tensor = |(at, rows): (usize, Vec<Vec<f32>>)| {
            let shape = vec![rows.len(), rows[0].len()];
            (at.to_string(), Values { shape, values: rows.concat() })
        };
        let [trials, labelled] =
            [self.trials, self.labelled].map(|own| own.over_at_least(SUPPORT, settings.sure));
        let counts = Counts { trials, labelled, distances };
        weights::to_bytes(&Weights(classes.into_iter().enumerate().map(tensor).collect()), &counts)
    }

    /// Of a file that errors call `path`. Nothing in it is trusted.
    pub fn from_file(bytes: &[u8], path: &Path, model: &Description) -> Result<Self> {
        let (Weights(tensors), Counts { trials, labelled, distances }) =
            weights::from_bytes(bytes, path)?;
        let features = model.backbone.features();
        let rows = |tensor: Values| tensor.values.chunks(features).map(Vec::from).collect();
        let members = MemberSums { classes: tensors.into_values().map(rows).collect(), distances };
        if !trials.is_sound()
            || !labelled.is_sound()
            || !members.is_sound(model.classes.len(), features)
        {
            let hint = "run the same release of ssafl on both machines";
            return Err(Error::at(path, "these sums are not of this model", hint));
        }
        Ok(Self { trials, labelled, members })
    }

    /// Gives the model's network number `network` the familiarity of these sites, and returns its
    /// calibration. One that it has from an earlier run stays only if nothing is left to validate on.
    pub fn merge(
        sites: Vec<Self>,
        (model, network): (&mut TrainedModel, usize),
        settings: VerdictSettings,
        watcher: Watcher,
    ) -> Calibration {
        let (trials, labelled, members): (Vec<_>, Vec<_>, Vec<_>) =
            sites.into_iter().map(|site| (site.trials, site.labelled, site.members)).collect();
        if let Some(familiarity) = Familiarity::fit(members) {
            let own = model.description.sites.get(network);
            let prefix = own.map(|_| TrainedModel::site_prefix(network)).unwrap_or_default();
            model.weights.insert_all(&prefix, familiarity.tensors());
        }
        let fitted = Calibration::fit(&trials, settings);
        let (validated, earlier) = (fitted.recordings > 0, model.description.calibrations.first());
        if let Some(&earlier) = earlier.filter(|earlier| !validated && earlier.recordings > 0) {
            watcher
                .note("nothing is held out for validation, so the earlier run's calibration stays");
            return earlier;
        }
        let max_miss = settings.max_miss;
        let fitted = fitted.allowing_for(&labelled, &model.description.defects(), max_miss);
        if !fitted.bounds_misses() {
            let needed = Calibration::defects_needed(max_miss);
            watcher.note(format!(
                "the labelled defects are too few to confirm that a share of at most {max_miss} is \
                 missed, so this model gives review in place of no_defect\n\
                 hint: train on at least {needed} labelled defects, or raise `verdict.max_miss`"
            ));
        }
        fitted
    }
}
