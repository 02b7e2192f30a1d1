//! Presets, and the TOML that is laid over them.

use super::Settings;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Preset {
    Default,
    Paper,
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
        let mut table: toml::Table = self.to_toml().parse().map_err(invalid)?;
        merge(&mut table, toml.parse().map_err(invalid)?);
        table.try_into().map_err(invalid)
    }
}
