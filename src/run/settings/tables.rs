//! The tables of `settings.toml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::work::Work;
use crate::data::{Catalog, Input, ReadOptions, Split};
use crate::error::Result;
use crate::kernels::Backbone;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum InputKind {
    Ranks,
    Pattern,
    Raw,
}

/// How to train. `presets/default.toml` lists and explains every setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub(crate) seed: u32,
    pub(crate) backbone: Backbone,
    pub(crate) weights: String,
    pub(crate) input: InputKind,
    pub(crate) pattern_size: [usize; 2],
    pub(crate) weight_decay: f64,
    pub(crate) distortion_share: f32,
    pub(crate) data: Data,
    pub(crate) augmentation: Augmentation,
    pub(crate) aggregation: Aggregation,
    pub(crate) self_supervision: SelfSupervision,
    pub(crate) pretrain: Schedule,
    pub(crate) downstream: Schedule,
    #[serde(default)]
    pub(crate) transfer: Transfer,
    pub(crate) fine_tuning: FineTuning,
    pub(crate) verdict: VerdictSettings,
    #[serde(default)]
    pub(crate) sites: BTreeMap<String, SiteSettings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub holdout: f64,
    pub split: Option<Split>,
    pub name_pattern: Option<String>,
    pub deal_to: Option<usize>,
    pub skip_unreadable: bool,
    /// How to read the files, over what any `dataset.toml` states.
    #[serde(default)]
    pub form: ReadOptions,
}

/// Shares of the augmented patterns.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Augmentation {
    pub mirrored: f32,
    pub shortened: f32,
    pub recorded_noise: f32,
    pub made_up_noise: f32,
}

/// For the downstream phase, where the heads train on features that are computed once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub shifted: bool,
    pub simulated: usize,
    pub drift_correction: f32,
    pub label_propagation: bool,
    pub anchors: bool,
}

/// For the downstream phase, where the whole network trains. The stages are shares of its rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FineTuning {
    pub warm_up: f64,
    pub pseudo_labels_from: f64,
    pub confidence: f32,
    #[serde(rename = "settled_from")]
    pub frozen_norm_from: f64,
    #[serde(rename = "spare_absent_classes")]
    pub mask_absent_classes: bool,
}

impl FineTuning {
    pub const OFF: Self = Self {
        warm_up: 0.0,
        pseudo_labels_from: 1.0,
        confidence: 1.0,
        frozen_norm_from: 1.0,
        mask_absent_classes: false,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aggregation {
    pub alpha: f64,
    pub staleness: f64,
    pub fair: bool,
    pub synchronous: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub f16_updates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelfSupervision {
    pub tau: f64,
    pub keep_target: bool,
    pub predictor: bool,
    pub normalize: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub rounds: usize,
    /// See [`Settings::for_sites`].
    pub rounds_a_site: Option<usize>,
    pub work: Work,
    pub batch: usize,
    pub learning_rate: f64,
    pub cosine: bool,
    pub frozen: bool,
    pub federated: bool,
    pub augment: bool,
    pub balanced: bool,
    pub dropout: f32,
}

/// How one site differs from the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiteSettings {
    pub speed: Option<f64>,
    pub batch: Option<usize>,
    pub work: Option<Work>,
}

impl Settings {
    /// With enough rounds for so many sites. Each update is the staler the more sites there are,
    /// so a fixed number of them would train less and less.
    pub(crate) fn for_sites(&self, sites: usize) -> Self {
        let mut settings = self.clone();
        for phase in [&mut settings.pretrain, &mut settings.downstream] {
            let each = phase.rounds_a_site.take().filter(|_| phase.federated).unwrap_or(0);
            phase.rounds = phase.rounds.max(each.saturating_mul(sites));
        }
        settings
    }

    /// The network's input, unless it is raw and so has the shape of the recordings.
    pub(crate) fn prpd_input(&self) -> Option<Input> {
        let [height, width] = self.pattern_size;
        match self.input {
            InputKind::Ranks => Some(Input::Ranks { height, width }),
            InputKind::Pattern => Some(Input::Pattern { height, width }),
            InputKind::Raw => None,
        }
    }

    /// How to list the recordings that these settings are for.
    pub(crate) fn catalog(&self) -> Result<Catalog> {
        let name_pattern = self.data.name_pattern.as_deref().map(str::parse).transpose()?;
        Ok(Catalog { flags: self.data.form.clone(), name_pattern, ..Catalog::default() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VerdictSettings {
    pub validation: f32,
    pub max_miss: f64,
    pub sure: f32,
    pub phase_shifts: usize,
    pub novelty: bool,
}

impl VerdictSettings {
    /// As they take effect: a run that holds nothing out has no validation data either.
    pub fn of(settings: &Settings) -> Self {
        let validation =
            if settings.data.holdout > 0.0 { settings.verdict.validation } else { 0.0 };
        Self { validation, ..settings.verdict }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::Preset;

    #[test]
    fn a_layer_changes_only_what_it_names() {
        let paper = Settings::preset(Preset::Paper);
        let changed = paper.with("pretrain.rounds = 3\nsites.'변전소'.work = '2 steps'").unwrap();
        assert_eq!(changed.pretrain, Schedule { rounds: 3, ..paper.pretrain });
        assert_eq!(changed.sites["변전소"].work, Some(Work::Steps(2)));
        assert_eq!(Settings::from_toml(&changed.to_toml()).unwrap(), changed);
    }

    #[test]
    fn rounds_grow_with_the_sites_unless_they_are_stated() {
        let usual = Settings::preset(Preset::Default);
        let rounds =
            |changes, sites| usual.with(changes).unwrap().for_sites(sites).downstream.rounds;
        assert_eq!([rounds("", 1), rounds("", 40)], [1, 10].map(|n| n * rounds("", 4)));
        assert_eq!(rounds("downstream.rounds = 7", 40), 7);
        let grown = usual.for_sites(40);
        assert_eq!(usual.with(&grown.to_toml()).unwrap().for_sites(90), grown);
    }

    #[test]
    fn a_backbone_that_does_not_know_the_input_is_fine_tuned() {
        let changed = Settings::default().with("downstream.rounds = 7").unwrap();
        for layer in ["backbone = 'large'", "weights = 'pretrained'", "downstream.frozen = false"] {
            let Settings { downstream, transfer, .. } = changed.with(layer).unwrap();
            assert_eq!(
                (downstream.rounds, downstream.frozen, downstream.augment),
                (7, false, true)
            );
            assert_eq!(transfer, Transfer::default());
        }
        assert!(
            changed.with("weights = 'none'\ndownstream.frozen = true").unwrap().downstream.frozen
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (text, named) in [
            ("pretrain.round = 3", "round"),
            (
                "aggregation.alpha = 1.5",
                "aggregation.alpha is 1.5, but it must be at least 0 and below 1",
            ),
            ("augmentation.made_up_noise = 0.9", "recorded_noise + made_up_noise"),
            ("fine_tuning.settled_from = -1", "fine_tuning"),
            ("downstream.work = '0 steps'", "0 steps"),
            ("downstream.learning_rate = nan", "learning_rate"),
        ] {
            let error = Settings::preset(Preset::Default).with(text).unwrap_err();
            assert!(error.to_string().contains(named), "{error}");
        }
    }
}
