//! A finished model, as a run stores it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::diagnosis::LearnedFrom;
use super::harmless::usual_harmless;
use crate::data::encoding::{Encoded, Encoding, either};
use crate::data::{Catalog, Ink, Input, Kind, ReadOptions};
use crate::error::{Error, Result};
use crate::kernels::{Backbone, Weights};
use crate::run::Settings;

/// The probability that a verdict needs, where a model has no calibration to say.
const UNCALIBRATED_SURE: f32 = 0.9;

/// The model file's metadata.
///
/// A diagnosis's probabilities are `softmax(mean(logits) / temperature)`: the mean is over the input
/// rolled by each of `phase_shifts`, and the temperature is [`Self::calibration_of`]'s. The
/// probability of each of `pairs` is then added to that of its first class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub backbone: Backbone,
    pub input: Input,
    /// The kinds of recording that it was trained on.
    pub kinds: Vec<Kind>,
    pub encoding: Encoding,
    /// Sorted by name.
    pub classes: Vec<String>,
    /// The sites that ended with weights of their own; empty if all share one model.
    pub sites: Vec<String>,
    /// Every other class is a defect.
    pub harmless: Vec<String>,
    /// In columns of the input, as in `numpy.roll(input, shift, axis=-1)`.
    pub phase_shifts: Vec<usize>,
    /// One for each of `sites`, or one for all; empty if no recordings were at hand.
    pub calibrations: Vec<Calibration>,
    /// What the outputs after those of the classes stand for: two classes at once, the one with the
    /// larger pulses first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pairs: Vec<[usize; 2]>,
    /// Absent for a model that learned from recordings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learned_from: Option<LearnedFrom>,
    /// A class that labels often do not tell from another, and that other class.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts_as: BTreeMap<String, String>,
}

impl Description {
    /// Of a model that all sites share, before it is calibrated.
    pub fn new(
        settings: &Settings,
        input: Input,
        kinds: Vec<Kind>,
        encoding: Encoding,
        classes: Vec<String>,
    ) -> Self {
        // A network that never saw the phase turned may rely on it.
        let turned = settings.downstream.augment || settings.transfer.shifted;
        let count = if turned { settings.verdict.phase_shifts } else { 1 };
        // Each is a column past an even step, so that the network's strides meet every alignment.
        let shift = |turn| (turn * input.phases() / count + turn) % input.phases();
        Self {
            backbone: settings.backbone,
            input,
            kinds,
            encoding,
            classes,
            sites: Vec::new(),
            harmless: usual_harmless(),
            phase_shifts: (0..count).map(shift).collect(),
            calibrations: Vec::new(),
            pairs: Vec::new(),
            learned_from: None,
            counts_as: BTreeMap::new(),
        }
    }

    /// The values that the network sees in diagnosing one recording.
    pub fn cells(&self) -> usize {
        self.input.cells() * self.phase_shifts.len()
    }

    /// The network's logits: one for each class, and then one for each pair.
    pub fn outputs(&self) -> usize {
        self.classes.len() + self.pairs.len()
    }

    /// Whether each class is a defect.
    pub fn defects(&self) -> Vec<bool> {
        self.classes.iter().map(|class| !self.harmless.contains(class)).collect()
    }

    /// Where all share one model, any name or none will do.
    pub fn calibration_of(&self, site: Option<&str>) -> Result<Calibration> {
        let own = self.calibrations.get(self.place_of(site)?.unwrap_or(0));
        Ok(own.copied().unwrap_or(Calibration::unfitted(UNCALIBRATED_SURE)))
    }

    /// A site's place in `sites`, unless all share one model.
    fn place_of(&self, site: Option<&str>) -> Result<Option<usize>> {
        match self.sites.iter().position(|name| Some(name.as_str()) == site) {
            None if self.sites.len() == 1 && site.is_none() => Ok(Some(0)),
            None if !self.sites.is_empty() => {
                let sites = self.sites.join(", ");
                let cause = format!("each of these sites has its own model: {sites}");
                Err(Error::invalid(cause, "choose one with `Model::of_site`"))
            }
            place => Ok(place),
        }
    }

    /// Reads files as its training did.
    pub fn catalog(&self) -> Catalog {
        let mut defaults = ReadOptions::default();
        // The first release took a pixel's contrast for its ink, and folded no picture.
        if self.encoding.ink.is_none() && matches!(self.input, Input::Pattern { .. }) {
            (defaults.ink, defaults.bipolar) = (Some(Ink::Contrast), Some(false));
        }
        Catalog { training: self.encoding.forms.clone(), defaults, ..Catalog::default() }
    }

    /// How a recording differs from the training recordings, or why it cannot be answered for.
    pub fn compare(&self, recording: &Encoded, name: &str) -> Result<Option<String>> {
        let kind = recording.origin.kind;
        let refuse =
            |cause: String, hint: &str| Err(Error::invalid(format!("{name}: {cause}"), hint));
        if recording.presumed && !self.encoding.has_shape_of(&recording.origin) {
            let cause = format!(
                "could be a pattern or a sequence, and no {kind} in training had the same number of bins"
            );
            return refuse(
                cause,
                "set `kind` to pattern or sequence; dataset.toml can state it too",
            );
        }
        let other_kind =
            format!("is a {kind}, and the model was trained on a {}", either(&self.kinds));
        // Ink and counts are on different scales, so a model that has seen only one would answer
        // for the other with confidence and no ground.
        let alike = |&known: &Kind| (known == Kind::Picture) == (kind == Kind::Picture);
        if !matches!(self.input, Input::Ranks { .. }) && !self.kinds.iter().any(alike) {
            return refuse(
                other_kind,
                "use a model of its kind; `colour_map` turns a picture into a pattern",
            );
        }
        // The simulator's instruments have every gain and axis.
        if self.learned_from == Some(LearnedFrom::Simulation) {
            return Ok(None);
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
            Input::Ranks { height, width } | Input::Pattern { height, width } => {
                height.max(width) <= 512
            }
            _ => self.input.cells() <= 1 << 27,
        };
        let sorted = self.classes.is_sorted_by(|a, b| a < b);
        fits && self.input.cells() > 0
            && sorted
            && !self.classes.is_empty()
            && self.pairs.as_flattened().iter().all(|&class| class < self.classes.len())
            && self.encoding.forms.is_valid()
            && (1..=64).contains(&self.phase_shifts.len())
            && self.phase_shifts.iter().all(|&shift| shift < self.input.phases())
            && self.calibrations.iter().all(Calibration::is_sound)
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
        Self::from_bytes(&crate::files::read(path)?, path)
    }

    /// From a model's file, which errors call `path`.
    pub fn from_bytes(bytes: &[u8], path: &Path) -> Result<Self> {
        let (weights, description) = crate::weights::from_bytes::<Description>(bytes, path)?;
        if !description.is_sound() || weights.first_not_finite().is_some() {
            return Err(Error::at(path, "the model is damaged", "copy it again, or train again"));
        }
        Ok(Self { description, weights })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        crate::weights::save(path, &self.weights, &self.description)
    }

    /// The whole network of a site. Where all share one model, any name or none will do.
    pub fn weights_of(&self, site: Option<&str>) -> Result<Cow<'_, Weights>> {
        let Some(own) = self.description.place_of(site)? else {
            return Ok(Cow::Borrowed(&self.weights));
        };
        let mut weights = self.weights.clone();
        weights.insert_all("", self.weights.under(&Self::site_prefix(own)));
        Ok(Cow::Owned(weights))
    }
}
