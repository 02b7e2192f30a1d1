//! A finished model, as a run stores it.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::encoder::Encoded;
use super::encoding::{Encoding, either};
use super::input::Input;
use crate::data::{Kind, Source};
use crate::error::{Error, Result};
use crate::model::{Backbone, Weights};

/// The model file's metadata.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub backbone: Backbone,
    pub input: Input,
    /// The kinds of recording that it was trained on.
    pub kinds: Vec<Kind>,
    #[serde(default)]
    pub encoding: Encoding,
    /// Sorted by name.
    pub classes: Vec<String>,
    /// The sites that ended with weights of their own; empty if all share one model.
    pub sites: Vec<String>,
}

impl Description {
    /// How a recording differs from the training recordings, or why it cannot be answered for.
    pub fn compare(&self, recording: &Encoded, source: &Source) -> Result<Option<String>> {
        let kind = recording.origin.kind;
        let refuse = |cause: String, hint: &str| {
            Err(Error::invalid(format!("{}: {cause}", source.name()), hint))
        };
        if !self.encoding.vouches_for(recording) {
            let cause =
                format!("could be a pattern or a sequence, and no {kind} in training had its bins");
            return refuse(cause, "say which with --kind, or with kind in dataset.toml");
        }
        let other_kind =
            format!("is a {kind}, and the model was trained on a {}", either(&self.kinds));
        // Ink and counts are on different scales, so a model that has seen only one would answer
        // for the other with confidence and no ground.
        if !self.kinds.iter().any(|&known| (known == Kind::Picture) == (kind == Kind::Picture)) {
            return refuse(
                other_kind,
                "use a model of its kind; --colour-map turns a picture into a pattern",
            );
        }
        let known = self.encoding.scales();
        let other_scale =
            recording.origin.scale.filter(|&scale| !known.iter().any(|known| known.matches(scale)));
        let other_scale = other_scale.map(|scale| {
            let known =
                if known.is_empty() { "no stated range or unit".into() } else { either(&known) };
            format!("has amplitudes of {scale}, and training had {known}")
        });
        let other_kind = (!self.kinds.contains(&kind)).then_some(other_kind);
        Ok(other_kind
            .into_iter()
            .chain(other_scale)
            .reduce(|kind, scale| format!("{kind}; it {scale}")))
    }

    fn is_sound(&self) -> bool {
        let fits = match self.input {
            Input::Pattern { height, width } => height.max(width) <= 512,
            _ => self.input.cells() <= 1 << 27,
        };
        let sorted = self.classes.is_sorted_by(|a, b| a < b);
        fits && self.input.cells() > 0
            && sorted
            && !self.classes.is_empty()
            && self.encoding.forms.is_valid()
    }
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
        if !description.is_sound() || weights.first_not_finite().is_some() {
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
