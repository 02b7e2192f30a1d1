//! A finished model, as a run stores it.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::encoder::Kind;
use super::input::Input;
use crate::error::{Error, Result};
use crate::model::{Backbone, Weights};

/// The model file's metadata.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub backbone: Backbone,
    pub input: Input,
    /// The kinds of recording that it was trained on.
    pub kinds: Vec<Kind>,
    /// Sorted by name.
    pub classes: Vec<String>,
    /// The sites that ended with weights of their own; empty if all share one model.
    pub sites: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TrainedModel {
    pub description: Description,
    pub weights: Weights,
}

impl TrainedModel {
    /// What stands before the names of a site's own tensors.
    pub fn site_prefix(site: usize) -> String {
        format!("sites.{site}.")
    }

    pub fn load(path: &Path) -> Result<Self> {
        let (weights, description) = Weights::load::<Description>(path)?;
        let sound =
            (1..1 << 28).contains(&description.input.cells()) && !description.classes.is_empty();
        if !sound || weights.first_not_finite().is_some() {
            return Err(Error::at(path, "the model is damaged", "copy it again, or train again"));
        }
        Ok(Self { description, weights })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        self.weights.save(path, &self.description)
    }

    /// The whole network of a site. Where all share one model, any name or none will do.
    pub fn weights_of(&self, site: Option<&str>) -> Result<Cow<'_, Weights>> {
        let sites = &self.description.sites;
        let own = match sites.iter().position(|name| Some(name.as_str()) == site) {
            Some(index) => index,
            None if sites.is_empty() => return Ok(Cow::Borrowed(&self.weights)),
            None if sites.len() == 1 && site.is_none() => 0,
            None => {
                let cause = format!("each of these sites has its own model: {}", sites.join(", "));
                return Err(Error::invalid(cause, "choose one with --site"));
            }
        };
        let mut weights = self.weights.clone();
        weights.insert_all("", self.weights.under(&Self::site_prefix(own)));
        Ok(Cow::Owned(weights))
    }
}
