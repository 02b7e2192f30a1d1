//! Presets, and the TOML that is laid over them.

use super::{Settings, invalid};
use crate::error::Result;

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

impl Settings {
    pub fn preset(preset: Preset) -> Self {
        let default = Self::from_toml(include_str!("../../../presets/default.toml"));
        let chosen = default.and_then(|default| match preset {
            Preset::Default => Ok(default),
            Preset::Paper => default.with(include_str!("../../../presets/paper.toml")),
        });
        chosen.expect("the presets are valid")
    }

    /// The paper's recipe in its strongest form.
    pub fn for_comparison() -> Self {
        let strongest =
            Self::preset(Preset::Paper).with(include_str!("../../../presets/compare.toml"));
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
}
