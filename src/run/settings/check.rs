//! The range of every setting.

use std::fmt::Display;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use super::Settings;
use crate::error::{Error, Result};

const BATCHES: std::ops::RangeInclusive<usize> = 1..=4096;

fn within<T: PartialOrd + Display>(key: &str, value: T, range: impl RangeBounds<T>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let ends =
        [(range.start_bound(), "at least", "above"), (range.end_bound(), "at most", "below")];
    let ends = ends.map(|(end, included, excluded)| match end {
        Included(end) => format!("{included} {end}"),
        Excluded(end) => format!("{excluded} {end}"),
        Unbounded => "finite".into(),
    });
    let cause = format!("the setting {key} is {value}, but it must be {}", ends.join(" and "));
    Err(Error::invalid(cause, "change it; presets/default.toml explains it and gives its default"))
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        let Self { augmentation, aggregation, pretrain, downstream, fine_tuning, verdict, .. } =
            self;
        let (recorded, made_up) = (augmentation.recorded_noise, augmentation.made_up_noise);
        for (key, share) in [
            ("weight_decay", self.weight_decay as f32),
            ("distortion_share", self.distortion_share),
            ("augmentation.mirrored", augmentation.mirrored),
            ("augmentation.shortened", augmentation.shortened),
            ("augmentation.recorded_noise", recorded),
            ("augmentation.made_up_noise", made_up),
            ("augmentation.recorded_noise + made_up_noise", recorded + made_up),
            ("aggregation.staleness", aggregation.staleness as f32),
            ("self_supervision.tau", self.self_supervision.tau as f32),
            ("transfer.drift_correction", self.transfer.drift_correction),
            ("fine_tuning.warm_up", fine_tuning.warm_up as f32),
            ("fine_tuning.pseudo_labels_from", fine_tuning.pseudo_labels_from as f32),
            ("fine_tuning.confidence", fine_tuning.confidence),
            ("fine_tuning.settled_from", fine_tuning.frozen_norm_from as f32),
        ] {
            within(key, share, 0.0..=1.0)?;
        }
        self.pattern_size.iter().try_for_each(|&side| within("pattern_size", side, 16..=512))?;
        within("transfer.simulated", self.transfer.simulated, 0..=256)?;
        within("data.holdout", self.data.holdout, 0.0..1.0)?;
        within("aggregation.alpha", aggregation.alpha, 0.0..1.0)?;
        within("downstream.dropout", downstream.dropout, 0.0..1.0)?;
        within("verdict.validation", verdict.validation, 0.0..=0.5)?;
        within("verdict.max_miss", verdict.max_miss, 0.0..1.0)?;
        within("verdict.sure", verdict.sure, (Excluded(0.5), Excluded(1.0)))?;
        within("verdict.phase_shifts", verdict.phase_shifts, 1..=64)?;
        let positive = (Excluded(0.0), Excluded(f64::INFINITY));
        for (name, phase, fewest) in [("pretrain", pretrain, 0), ("downstream", downstream, 1)] {
            within(&format!("{name}.rounds"), phase.rounds, fewest..=1_000_000)?;
            within(&format!("{name}.batch"), phase.batch, BATCHES)?;
            within(&format!("{name}.learning_rate"), phase.learning_rate, positive)?;
        }
        for (name, site) in &self.sites {
            within(&format!("sites.{name}.batch"), site.batch.unwrap_or(1), BATCHES)?;
            within(&format!("sites.{name}.speed"), site.speed.unwrap_or(1.0), positive)?;
        }
        if !pretrain.federated || !pretrain.augment || pretrain.balanced || pretrain.dropout != 0.0
        {
            let cause =
                "the settings pretrain.federated, augment, balanced and dropout cannot change";
            return Err(Error::invalid(cause, "leave them at true, true, false and 0"));
        }
        Ok(())
    }
}
