//! Every setting of a run. A preset is a TOML file, and a user's file and flags are laid over it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::{Catalog, Form, Split};
use crate::error::{Error, Result};
use crate::model::Backbone;

const LARGEST_BATCH: usize = 4096;
const MOST_WORK: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Preset {
    Default,
    Paper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum InputKind {
    Pattern,
    Raw,
}

/// `presets/default.toml` says what each setting does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub seed: u32,
    pub backbone: Backbone,
    pub weights: String,
    pub input: InputKind,
    pub pattern_size: [usize; 2],
    pub weight_decay: f64,
    pub distortion_share: f32,
    pub data: Data,
    #[serde(default)]
    pub augmentation: Augmentation,
    pub aggregation: Aggregation,
    pub self_supervision: SelfSupervision,
    pub pretrain: Schedule,
    pub downstream: Schedule,
    #[serde(default)]
    pub fine_tuning: FineTuning,
    #[serde(default)]
    pub verdict: super::VerdictSettings,
    #[serde(default)]
    pub sites: BTreeMap<String, SiteSettings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub holdout: f64,
    pub split: Option<Split>,
    pub name_pattern: Option<String>,
    pub deal_to: Option<usize>,
    #[serde(default)]
    pub skip_unreadable: bool,
    /// What the flags state about the files.
    #[serde(default)]
    pub form: Form,
}

/// Shares of the augmented patterns. A run that stores none had none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Augmentation {
    pub mirrored: f32,
    pub shortened: f32,
    pub recorded_noise: f32,
    pub made_up_noise: f32,
}

/// For the downstream phase, where the whole network trains. The stages are shares of its rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FineTuning {
    pub warm_up: f64,
    pub pseudo_labels_from: f64,
    pub confidence: f32,
    pub settled_from: f64,
    pub spare_absent_classes: bool,
}

/// None of it, as in a run that stores none.
impl Default for FineTuning {
    fn default() -> Self {
        Self {
            warm_up: 0.0,
            pseudo_labels_from: 1.0,
            confidence: 0.8,
            settled_from: 1.0,
            spare_absent_classes: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aggregation {
    pub alpha: f64,
    pub staleness: f64,
    pub fair: bool,
    #[serde(default)]
    pub synchronous: bool,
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

/// A site's training in one round, written `"5 epochs"` or `"10 steps"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Work {
    Epochs(usize),
    Steps(usize),
}

impl TryFrom<String> for Work {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(' ').map(|(count, unit)| (count.parse(), unit)) {
            Some((Ok(count @ 1..=MOST_WORK), "epoch" | "epochs")) => Ok(Self::Epochs(count)),
            Some((Ok(count @ 1..=MOST_WORK), "step" | "steps")) => Ok(Self::Steps(count)),
            _ => Err(format!(
                "{text:?} is not like \"5 epochs\" or \"10 steps\", from 1 to {MOST_WORK}"
            )),
        }
    }
}

impl From<Work> for String {
    fn from(work: Work) -> Self {
        match work {
            Work::Epochs(count) => format!("{count} epochs"),
            Work::Steps(count) => format!("{count} steps"),
        }
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string();
    Error::invalid(format!("bad settings: {}", cause.trim()), "docs/training.md lists the settings")
}

fn merge(base: &mut toml::Table, over: toml::Table) {
    // Stated rounds stand, however many sites there are.
    if over.contains_key("rounds") {
        base.remove("rounds_a_site");
    }
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(over)) => merge(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

impl Settings {
    pub fn preset(preset: Preset) -> Self {
        let default = Self::from_toml(include_str!("../../presets/default.toml"));
        let chosen = default.and_then(|default| match preset {
            Preset::Default => Ok(default),
            Preset::Paper => default.with(include_str!("../../presets/paper.toml")),
        });
        chosen.expect("the presets are valid")
    }

    /// The paper's recipe in its strongest form.
    pub fn for_comparison() -> Self {
        let strongest =
            Self::preset(Preset::Paper).with(include_str!("../../presets/compare.toml"));
        strongest.expect("the presets are valid")
    }

    pub fn from_toml(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(invalid)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("settings are plain values")
    }

    /// These settings with those in the TOML `text` laid over them.
    pub fn with(&self, text: &str) -> Result<Self> {
        let mut table: toml::Table = self.to_toml().parse().map_err(invalid)?;
        merge(&mut table, text.parse().map_err(invalid)?);
        table.try_into().map_err(invalid)
    }

    /// With enough rounds for so many sites. Each update is the staler the more sites there are,
    /// so a fixed number of them would train less and less.
    pub fn for_sites(&self, sites: usize) -> Self {
        let mut settings = self.clone();
        for phase in [&mut settings.pretrain, &mut settings.downstream] {
            let each = phase.rounds_a_site.take().filter(|_| phase.federated).unwrap_or(0);
            phase.rounds = phase.rounds.max(each.saturating_mul(sites));
        }
        settings
    }

    /// How to list the recordings that these settings are for.
    pub fn catalog(&self) -> Result<Catalog> {
        let name_pattern = self.data.name_pattern.as_deref().map(str::parse).transpose()?;
        Ok(Catalog { flags: self.data.form.clone(), name_pattern, ..Catalog::default() })
    }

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
            self.verdict.rule(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_changes_only_what_it_names() {
        let paper = Settings::preset(Preset::Paper);
        let changed = paper.with("pretrain.rounds = 3\nsites.'변전소'.work = '2 steps'").unwrap();
        assert_eq!(changed.pretrain, Schedule { rounds: 3, ..paper.pretrain });
        assert_eq!(changed.sites["변전소"].work, Some(Work::Steps(2)));
        assert_eq!(Settings::from_toml(&changed.to_toml()).unwrap(), changed);
    }

    #[test]
    fn stored_settings_without_the_later_tables_train_as_they_did() {
        let mut table: toml::Table = Settings::preset(Preset::Default).to_toml().parse().unwrap();
        table.retain(|key, _| !["augmentation", "fine_tuning"].contains(&key));
        let (stored, paper) =
            (Settings::from_toml(&table.to_string()).unwrap(), Settings::preset(Preset::Paper));
        assert_eq!(
            (stored.augmentation, stored.fine_tuning),
            (paper.augmentation, paper.fine_tuning)
        );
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
    fn mistakes_are_named() {
        for (text, named) in [
            ("pretrain.round = 3", "round"),
            ("aggregation.alpha = 1.5", "alpha"),
            ("augmentation.made_up_noise = 0.9", "noises together"),
            ("fine_tuning.settled_from = -1", "fine_tuning"),
            ("downstream.work = '0 steps'", "0 steps"),
            ("downstream.learning_rate = nan", "learning_rate"),
        ] {
            let error =
                Settings::preset(Preset::Default).with(text).and_then(|s| s.check()).unwrap_err();
            assert!(error.to_string().contains(named), "{error}");
        }
    }
}
