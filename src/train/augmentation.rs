//! How each view of a recording is made: the paper's five augmentations, and for patterns a mirror,
//! a shorter length and other noise.

use super::noise::Noise;
use crate::data::Input;
use crate::kernels::{AugmentParams, Random};
use crate::run::{Augmentation, Settings};

/// The paper's σ² = 1e-5.
const NOISE: f32 = 0.003_162_277_6;
const CROP_SHARE: f32 = 0.2;
const SCALES: (f32, f32) = (0.8, 1.2);
/// A picture does not state its amplitudes, so they may be this many times larger or smaller.
const PICTURE_SCALE: f32 = 2.0;
/// The share of a picture's height below which its own floor is erased.
const PICTURE_FLOOR: (f32, f32) = (0.05, 0.22);
/// The least that shortening leaves of a recording.
const SHORTEST: f32 = 0.4;
/// The least share of its pulses that a recording keeps over a background.
const THINNEST: f32 = 0.3;
/// How far the background gives way, at most, to the pulses that the recording keeps.
const GIVING_WAY: f32 = 0.7;

/// What a view is laid over.
#[derive(Clone, Debug)]
pub enum Background {
    Silence,
    MadeUp(Noise),
    /// One without a defect, by its place among the samples.
    Recording(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Augmenter {
    /// The share of views that are cropped, and the share that get noise.
    distortion: f32,
    shares: Augmentation,
    input: Input,
    pictures: bool,
}

/// A recording's parameters, and its background with that one's.
pub type View = (AugmentParams, (Background, AugmentParams));

impl Augmenter {
    pub fn new(settings: &Settings, input: Input, pictures: bool) -> Self {
        Self {
            distortion: settings.distortion_share,
            shares: settings.augmentation,
            input,
            pictures,
        }
    }

    /// Changes nothing.
    pub fn plain(random: &mut Random) -> View {
        (
            AugmentParams { seed: random.bits() as u32, ..AugmentParams::NONE },
            (Background::Silence, AugmentParams::NONE),
        )
    }

    /// `quiet` are the samples that may be a background.
    pub fn view(&self, quiet: &[usize], random: &mut Random) -> View {
        let mut own = self.papers(random);
        let (Input::Ranks { height, .. } | Input::Pattern { height, .. }) = self.input else {
            return (own, (Background::Silence, AugmentParams::NONE));
        };
        // A stream of its own, so that the paper's five get the same numbers whatever else is on.
        let random = &mut Random::new(own.seed.into());
        let (background, mut under) = self.background(quiet, random);
        if !matches!(background, Background::Silence) {
            // Thinned, a clear defect stands for a faint one.
            let kept = THINNEST.powf(random.unit());
            (own.crop_share, under.crop_share) = (1.0 - kept, GIVING_WAY * kept * random.unit());
            if self.pictures {
                own.scale = PICTURE_SCALE.powf(random.between(-1.0, 1.0));
                let floor = random.between(PICTURE_FLOOR.0, PICTURE_FLOOR.1) * own.scale.sqrt();
                own.lowest_row = (floor * height as f32) as u32;
            }
        }
        let shortened = random.unit() < self.shares.shortened;
        let length = if shortened { random.between(SHORTEST, 1.0) } else { 1.0 };
        for params in [&mut own, &mut under] {
            params.mirror = (random.unit() < self.shares.mirrored).into();
            // A pattern counts per cycle, so a shorter recording's fewer pulses count for more.
            params.crop_share += (1.0 - params.crop_share) * (1.0 - length);
            params.weight /= length;
        }
        (own, (background, under))
    }

    fn background(&self, quiet: &[usize], random: &mut Random) -> (Background, AugmentParams) {
        let Augmentation { recorded_noise, made_up_noise, .. } = self.shares;
        let (params, choice) = (self.papers(random), random.unit());
        if choice < recorded_noise && !quiet.is_empty() {
            (Background::Recording(quiet[random.below(quiet.len())]), params)
        } else if choice < recorded_noise + made_up_noise {
            let noise = Noise::new(self.pictures, random);
            (Background::MadeUp(noise), AugmentParams { scale: 1.0, noise: 0.0, ..params })
        } else {
            (Background::Silence, AugmentParams::NONE)
        }
    }

    fn papers(&self, random: &mut Random) -> AugmentParams {
        let seed = random.bits() as u32;
        AugmentParams {
            shift: random.below(self.input.phases()) as u32,
            scale: random.between(SCALES.0, SCALES.1),
            crop_start: random.between(0.0, 1.0 - CROP_SHARE),
            crop_share: if random.unit() < self.distortion { CROP_SHARE } else { 0.0 },
            noise: if random.unit() < self.distortion { NOISE } else { 0.0 },
            seed,
            ..AugmentParams::NONE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::Preset;

    fn views(preset: Preset, quiet: &[usize]) -> Vec<View> {
        let input = Input::Pattern { height: 64, width: 64 };
        let (augmenter, mut random) =
            (Augmenter::new(&Settings::preset(preset), input, false), Random::new(1));
        (0..200).map(|_| augmenter.view(quiet, &mut random)).collect()
    }

    #[test]
    fn the_paper_has_its_five_augmentations_alone() {
        for (params, (background, _)) in views(Preset::Paper, &[7]) {
            assert!(matches!(background, Background::Silence));
            assert_eq!((params.mirror, params.weight, params.lowest_row), (0, 1.0, 0));
            assert_eq!((params.crop_share, params.noise), (CROP_SHARE, NOISE));
        }
    }

    #[test]
    fn a_site_without_quiet_recordings_makes_up_their_share() {
        let count = |quiet| {
            let mut counts = [0; 3];
            for (_, (background, _)) in views(Preset::Default, quiet) {
                counts[match background {
                    Background::Silence => 0,
                    Background::MadeUp(_) => 1,
                    Background::Recording(sample) => 2 + sample - 7,
                }] += 1;
            }
            counts
        };
        let [silent, made_up, recorded] = count(&[7]);
        assert!(silent.min(made_up).min(recorded) > 10);
        assert_eq!(count(&[]), [silent, made_up + recorded, 0]);
    }
}
