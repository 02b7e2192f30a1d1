//! Labelled recordings with their pictures and features. A run keeps them beside its model, and
//! not in it, so that a report needs no training files and a shared model shows no recording.

use image::{Rgba, RgbaImage};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::page::{Block, Figure, Section, png};
use crate::data::encoding::{Sample, Thumbnail};
use crate::data::{plot, spread_over};
use crate::diagnose::Case;
use crate::error::Result;
use crate::kernels::{Values, Weights};
use crate::run::RunFolder;
use crate::vectors::similarity;

const MOST_OF_A_CLASS: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Gallery {
    examples: Vec<Example>,
}

#[derive(Serialize, Deserialize)]
struct Example {
    file: String,
    site: String,
    class: String,
    picture: String,
    /// Stored as a tensor.
    #[serde(skip)]
    features: Vec<f32>,
}

/// A case's PRPD on a clear background, as a `data:` address.
pub fn picture(case: &Case) -> String {
    let Thumbnail { width, shades, is_ink } = &case.diagnosis.evidence.thumbnail;
    let height = shades.len() / width;
    let pixel = |x, y| match shades[(height - 1 - y as usize) * width + x as usize] {
        ink if *is_ink => Rgba([20, 60, 140, ink]),
        shade => plot::shade_or_clear(f64::from(shade) / 255.0),
    };
    png(&RgbaImage::from_fn(*width as u32, height as u32, pixel))
}

impl Gallery {
    /// Those of the labelled `samples` that a gallery has room for.
    pub fn choose(samples: &[Sample]) -> impl Iterator<Item = &Sample> {
        let labelled = samples.iter().filter_map(|one| Some((one.entry.class.as_ref()?, one)));
        let classes = labelled.into_group_map().into_iter().sorted_by_key(|&(class, _)| class);
        classes.flat_map(|(_, all)| spread_over(&all, MOST_OF_A_CLASS).copied().collect_vec())
    }

    pub fn new(labelled: &[Case]) -> Self {
        let example = |case @ Case { entry, diagnosis }: &Case| Example {
            file: entry.source.name(),
            site: entry.site.clone(),
            class: entry.class.clone().unwrap_or_default(),
            picture: picture(case),
            features: diagnosis.evidence.features.clone(),
        };
        Self { examples: labelled.iter().map(example).collect() }
    }

    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        let tensor = |(at, Example { features, .. }): (usize, &Example)| {
            (at.to_string(), Values { shape: vec![features.len()], values: features.clone() })
        };
        let features = Weights(self.examples.iter().enumerate().map(tensor).collect());
        crate::weights::save(&folder.examples_file(), &features, self)
    }

    /// Empty if the model was copied without its examples.
    pub fn load(folder: &RunFolder) -> Self {
        let (Weights(mut tensors), mut gallery) =
            crate::weights::load::<Self>(&folder.examples_file()).unwrap_or_default();
        for (at, example) in gallery.examples.iter_mut().enumerate() {
            example.features =
                tensors.remove(&at.to_string()).map_or(Vec::new(), |found| found.values);
        }
        gallery
    }

    pub fn is_empty(&self) -> bool {
        self.examples.is_empty()
    }

    /// The most similar first.
    pub fn resembling(&self, case: &Case) -> impl Iterator<Item = Figure> {
        let features = &case.diagnosis.evidence.features;
        let scored = self.examples.iter().map(|one| (similarity(&one.features, features), one));
        let nearest = scored.sorted_by(|a, b| b.0.total_cmp(&a.0));
        nearest.map(|(score, one)| one.figure(format!("labelled; similarity {score:.2}")))
    }

    pub fn typical(&self) -> Section {
        let classes = self.examples.iter().into_group_map_by(|one| &one.class);
        let central =
            classes.into_iter().sorted_by_key(|&(class, _)| class).filter_map(|(_, all)| {
                let total = |one: &Example| {
                    all.iter().map(|other| similarity(&one.features, &other.features)).sum::<f32>()
                };
                let (_, one) =
                    all.iter().map(|&one| (total(one), one)).max_by(|a, b| a.0.total_cmp(&b.0))?;
                Some(one.figure(format!("labelled at {}", one.site)))
            });
        let note = "The labelled recording that most resembles the rest of its class. Amplitude runs \
                    upwards, with small pulses spread out; blue is few pulses and red many.";
        Section::new("Typical recordings", note).with(Block::Pictures, central)
    }
}

impl Example {
    fn figure(&self, detail: String) -> Figure {
        let (picture, title, file) = (self.picture.clone(), self.class.clone(), self.file.clone());
        Figure { picture, verdict: None, title, detail, file }
    }
}
