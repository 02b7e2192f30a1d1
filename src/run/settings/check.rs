//! The range of every setting.

use super::{Augmentation, FineTuning, Settings, VerdictSettings, invalid};
use crate::error::Result;

const LARGEST_BATCH: usize = 4096;

impl Settings {
    pub fn check(&self) -> Result<()> {
        let Self { aggregation, pretrain, downstream, .. } = self;
        let (both, sites) = ([pretrain, downstream], || self.sites.values());
        let share = |value: f64| (0.0..=1.0).contains(&value);
        let positive = |value: f64| value > 0.0 && value.is_finite();
        let mut batches =
            both.iter().map(|phase| phase.batch).chain(sites().filter_map(|site| site.batch));
        let Augmentation { mirrored, shortened, recorded_noise, made_up_noise } = self.augmentation;
        let views =
            [mirrored, shortened, recorded_noise, made_up_noise, recorded_noise + made_up_noise];
        let FineTuning { warm_up, pseudo_labels_from, confidence, settled_from, .. } =
            self.fine_tuning;
        let VerdictSettings { validation, max_miss, sure, phase_shifts, .. } = self.verdict;
        let rules = [
            (
                views.map(f64::from).into_iter().all(share),
                "augmentation's shares are 0 to 1, and so are both noises together",
            ),
            (
                [warm_up, pseudo_labels_from, confidence.into(), settled_from]
                    .into_iter()
                    .all(share),
                "fine_tuning's numbers are 0 to 1",
            ),
            (
                self.pattern_size.iter().all(|side| (16..=512).contains(side)),
                "pattern_size is 16 to 512 a side",
            ),
            ((0.0..=0.5).contains(&validation), "verdict.validation is 0 to 0.5"),
            ((0.0..1.0).contains(&max_miss), "max_miss is a share, at least 0 and below 1"),
            (sure > 0.5 && sure < 1.0, "verdict.sure is above 0.5 and below 1"),
            ((1..=64).contains(&phase_shifts), "verdict.phase_shifts is 1 to 64"),
            (share(self.weight_decay), "weight_decay is 0 to 1"),
            (share(self.distortion_share.into()), "distortion_share is 0 to 1"),
            ((0.0..1.0).contains(&self.data.holdout), "holdout is at least 0 and below 1"),
            ((0.0..1.0).contains(&aggregation.alpha), "alpha is at least 0 and below 1"),
            (share(aggregation.staleness), "staleness is 0 to 1"),
            (share(self.self_supervision.tau), "tau is 0 to 1"),
            (batches.all(|batch| (1..=LARGEST_BATCH).contains(&batch)), "batch is 1 to 4096"),
            (both.iter().all(|phase| positive(phase.learning_rate)), "learning_rate is above 0"),
            (both.iter().all(|phase| phase.rounds <= 1_000_000), "rounds is at most 1,000,000"),
            ((0.0..1.0).contains(&downstream.dropout), "dropout is at least 0 and below 1"),
            (downstream.rounds > 0, "downstream.rounds is at least 1"),
            (sites().filter_map(|site| site.speed).all(positive), "a site's speed is above 0"),
            (
                pretrain.federated
                    && pretrain.augment
                    && !pretrain.balanced
                    && pretrain.dropout == 0.0,
                "pretraining is always federated and augmented, and has no labels to balance and no dropout",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(invalid(rule)))
    }
}
