//! Presets, and the TOML that is laid over them.

use std::path::Path;

use toml::{Table, Value};

use super::{InputKind, Settings};
use crate::error::{Error, Result};
use crate::kernels::Backbone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Preset {
    Default,
    Paper,
}

fn merge(base: &mut Table, over: Table) {
    // Stated rounds stand, however many sites there are.
    if over.contains_key("rounds") {
        base.remove("rounds_a_site");
    }
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(over)) => merge(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// Takes the values of `over` where `base` still has the `usual` ones.
fn merge_unchanged(base: &mut Table, usual: &Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), &usual[&key], value) {
            (Some(Value::Table(inner)), Value::Table(usual), Value::Table(over)) => {
                merge_unchanged(inner, usual, over);
            }
            (Some(own), usual, value) if own == usual => *own = value,
            _ => {}
        }
    }
}

fn parse(toml: &str) -> Result<Table> {
    toml.parse().map_err(invalid)
}

fn invalid(cause: impl ToString) -> Error {
    let cause = format!("the settings are not valid: {}", cause.to_string().trim());
    Error::invalid(cause, "presets/default.toml lists and explains them")
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_toml(include_str!("../../../presets/default.toml")).expect("a valid preset")
    }
}

impl Settings {
    /// The paper's recipe.
    pub fn paper() -> Self {
        Self::default().with(include_str!("../../../presets/paper.toml")).expect("a valid preset")
    }

    /// The paper's recipe in its strongest form, as `ssafl compare` runs it.
    pub fn for_comparison() -> Self {
        Self::paper().with(include_str!("../../../presets/compare.toml")).expect("a valid preset")
    }

    /// These settings, changed where `toml` names one.
    pub fn with(&self, toml: &str) -> Result<Self> {
        let settings = self.merged(toml)?;
        settings.check().map(|()| settings)
    }

    /// Every setting, as in a run's `settings.toml`.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("settings are plain values")
    }

    pub(crate) fn preset(preset: Preset) -> Self {
        if preset == Preset::Paper { Self::paper() } else { Self::default() }
    }

    pub(crate) fn from_toml(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(invalid)
    }

    /// As [`Self::with`], but unchecked: a later layer may still change a value.
    pub(crate) fn merged(&self, toml: &str) -> Result<Self> {
        let lay_over = |mut table| {
            merge(&mut table, parse(toml)?);
            table.try_into::<Self>().map_err(invalid)
        };
        let mut table = parse(&self.to_toml())?;
        if self.trains_heads_alone() && !lay_over(table.clone())?.trains_heads_alone() {
            let fine_tuning = parse(include_str!("../../../presets/fine-tuning.toml"))?;
            merge_unchanged(&mut table, &parse(&Self::default().to_toml())?, fine_tuning);
        }
        lay_over(table)
    }

    /// Whether the backbone is frozen and knows this input already, as the default schedule assumes.
    fn trains_heads_alone(&self) -> bool {
        (self.weights == "builtin" || Path::new(&self.weights).is_dir())
            && (self.backbone, self.input) == (Backbone::Small, InputKind::Ranks)
            && self.pattern_size == Self::default().pattern_size
            && self.downstream.frozen
    }
}
