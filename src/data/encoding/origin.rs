//! How a model's training files were read, so that new ones are read alike and compared with them.

use serde::{Deserialize, Serialize};

use super::quiet::Quiet;
use crate::data::{Ink, Kind, Recording, Scale, SiteOptions};

/// More than any fleet's instruments, unless each file has a range of its own.
const MOST_ORIGINS: usize = 256;

/// What a recording was before it was encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub kind: Kind,
    pub scale: Option<Scale>,
    /// A pattern's amplitude and phase bins, or a sequence's phase bins.
    bins: Vec<usize>,
}

impl Origin {
    pub fn new(recording: &Recording, scale: Option<Scale>) -> Self {
        let (kind, shape) = (recording.kind(), recording.shape());
        let bins = match kind {
            Kind::Sequence => &shape[1..],
            Kind::Pattern => &shape[..],
            Kind::Pulses | Kind::Picture => &[],
        };
        Self { kind, scale, bins: bins.to_vec() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub forms: SiteOptions,
    /// Each different one among the training recordings.
    origins: Vec<Origin>,
    /// Of pictures, unless `forms` say otherwise. The first release stored none.
    pub ink: Option<Ink>,
    /// Absent if there were few harmless recordings, and in the first release.
    pub quiet: Option<Quiet>,
}

impl Encoding {
    pub fn new<'a>(forms: SiteOptions, all: impl Iterator<Item = &'a Origin>) -> Self {
        let mut origins = Vec::new();
        for origin in all {
            if origins.len() < MOST_ORIGINS && !origins.contains(origin) {
                origins.push(origin.clone());
            }
        }
        Self { forms, origins, ink: Some(Ink::Count), quiet: None }
    }

    /// Of a model whose training files were read elsewhere, so that only their scales are known.
    pub fn of_scales(scales: impl IntoIterator<Item = Scale>) -> Self {
        let origin = |scale| Origin { kind: Kind::Sequence, scale: Some(scale), bins: Vec::new() };
        let origins: Vec<_> = scales.into_iter().map(origin).collect();
        Self::new(SiteOptions::default(), origins.iter())
    }

    /// With the scales and the harmless recordings of `other` too, whose files were read elsewhere.
    pub fn with_scales_of(mut self, other: &Self) -> Self {
        let own = self.scales();
        let new = other.scales().into_iter().filter(|&new| !own.iter().any(|own| own.matches(new)));
        self.origins.extend(Self::of_scales(new).origins);
        self.quiet = other.quiet.or(self.quiet);
        self
    }

    /// The amplitude ranges, without repeats.
    pub fn scales(&self) -> Vec<Scale> {
        let mut scales = Vec::<Scale>::new();
        for scale in self.origins.iter().filter_map(|origin| origin.scale) {
            if !scales.iter().any(|known| known.matches(scale)) {
                scales.push(scale);
            }
        }
        scales
    }

    /// Whether some training recording had this one's kind and bins.
    pub fn has_shape_of(&self, origin: &Origin) -> bool {
        self.origins.iter().any(|known| (known.kind, &known.bins) == (origin.kind, &origin.bins))
    }
}

/// The first few, with "or" between them.
pub fn either(items: &[impl ToString]) -> String {
    let named: Vec<_> = items.iter().take(4).map(ToString::to_string).collect();
    named.join(" or ") + if items.len() > named.len() { " or others" } else { "" }
}
