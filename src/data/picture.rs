//! A PRPD picture as ink on a background.

use image::RgbaImage;

/// Fainter ink is JPEG ringing or an uneven background, not a pulse.
pub(super) const FAINTEST_INK: u8 = 8;

/// A PRPD plot: phase from left to right, amplitude from bottom to top.
///
/// The ink rises with the count of pulses, on a scale that the picture does not tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    width: usize,
    height: usize,
    ink: Vec<u8>,
    /// What its fingerprint is taken of, if not of the ink. Stored runs know a picture by it.
    contrast: Option<Vec<u8>>,
}

impl Picture {
    /// `ink` has a value for each pixel, 0 for the background, bottom row first.
    ///
    /// # Panics
    /// If it has not `width * height` values, or none.
    pub fn from_ink(width: usize, height: usize, ink: Vec<u8>) -> Self {
        assert!(ink.len() == width * height && !ink.is_empty(), "a value for each pixel");
        Self { width, height, ink, contrast: None }
    }

    /// With each pixel's contrast as its ink. `image` must not be empty.
    pub(super) fn new(image: &RgbaImage) -> Self {
        Self::shaded(image, |_, ink| if ink < FAINTEST_INK { 0 } else { ink })
    }

    /// `shade` turns a pixel's colour and its contrast with the background into its ink.
    pub(super) fn shaded(image: &RgbaImage, mut shade: impl FnMut([u8; 3], u8) -> u8) -> Self {
        let background = Background::of(image);
        let pixels = image.rows().rev().flatten().map(|pixel| pixel.0);
        let ink =
            pixels.map(|pixel @ [r, g, b, _]| shade([r, g, b], background.ink(pixel))).collect();
        Self::from_ink(image.width() as usize, image.height() as usize, ink)
    }

    /// With the fingerprint of `image`, which has its size, whichever way its ink was found.
    pub(super) fn known_as(self, image: &RgbaImage) -> Self {
        Self { contrast: Some(Self::new(image).ink), ..self }
    }

    pub(super) fn identity(&self) -> &[u8] {
        self.contrast.as_ref().unwrap_or(&self.ink)
    }

    pub(super) fn planes_mut(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        [&mut self.ink].into_iter().chain(&mut self.contrast)
    }

    /// Pixels along the phase.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Pixels along the amplitude.
    pub fn height(&self) -> usize {
        self.height
    }

    /// One value a pixel, 0 for the background, bottom row first.
    pub fn ink(&self) -> &[u8] {
        &self.ink
    }

    /// The mean ink, in `0..=1`, over each cell of a grid. Row 0 is the lowest amplitude.
    pub fn pattern(&self, height: usize, width: usize) -> Vec<f32> {
        self.means(height, width, 255.0)
    }

    /// As [`Self::pattern`], with an ink of `unit` counting as 1.
    pub(super) fn means(&self, height: usize, width: usize, unit: f64) -> Vec<f32> {
        let full = unit * (self.width * self.height) as f64;
        let mut pattern = Vec::with_capacity(height * width);
        for row in 0..height {
            for column in 0..width {
                let mut sum = 0;
                for (y, tall) in overlaps(row, height, self.height) {
                    for (x, wide) in overlaps(column, width, self.width) {
                        sum += tall * wide * u64::from(self.ink[y * self.width + x]);
                    }
                }
                pattern.push((sum as f64 / full) as f32);
            }
        }
        pattern
    }
}

/// The pixels under one of `cells` cells along an axis, each with its overlap in `1 / cells` of a
/// pixel. Whole numbers keep the average exact.
fn overlaps(cell: usize, cells: usize, pixels: usize) -> impl Iterator<Item = (usize, u64)> {
    let (start, end) = (cell * pixels, (cell + 1) * pixels);
    (start / cells..end.div_ceil(cells))
        .map(move |pixel| (pixel, (end.min((pixel + 1) * cells) - start.max(pixel * cells)) as u64))
}

#[derive(Clone, Copy)]
enum Background {
    Transparent,
    Colour([u8; 3]),
}

impl Background {
    /// The commonest colour of the upper half: the noise floor may fill the lower one.
    fn of(image: &RgbaImage) -> Self {
        let count = image.width() as usize * image.height().div_ceil(2) as usize;
        let upper = || image.pixels().take(count).map(|pixel| pixel.0);
        let clear = upper().filter(|pixel| pixel[3] < 128).count();
        if 2 * clear >= count {
            return Self::Transparent;
        }
        // Channel by channel, which finds the same colour wherever one prevails.
        Self::Colour(std::array::from_fn(|channel| {
            let mut tally = [0usize; 256];
            for pixel in upper().filter(|pixel| pixel[3] >= 128) {
                tally[usize::from(pixel[channel])] += 1;
            }
            (0..=u8::MAX).max_by_key(|&value| tally[usize::from(value)]).unwrap_or(u8::MAX)
        }))
    }

    /// The largest difference in any channel, so that yellow on white counts as much as blue.
    fn ink(self, pixel: [u8; 4]) -> u8 {
        let contrast = match self {
            Self::Transparent => u8::MAX,
            Self::Colour(colour) => (0..3).map(|c| pixel[c].abs_diff(colour[c])).fold(0, u8::max),
        };
        (u16::from(contrast) * u16::from(pixel[3]) / 255) as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use image::Rgba;

    const WHITE: [u8; 4] = [255; 4];
    const BLACK: [u8; 4] = [0, 0, 0, 255];

    fn drawn(side: u32, background: [u8; 4], dots: &[(u32, u32, [u8; 4])]) -> Picture {
        let mut image = RgbaImage::from_pixel(side, side, Rgba(background));
        for &(x, y, colour) in dots {
            image.put_pixel(x, y, Rgba(colour));
        }
        Picture::new(&image)
    }

    #[test]
    fn every_background_gives_the_same_pattern_lowest_amplitude_first() {
        let (yellow, blue) = ([255, 255, 0, 255], [0, 0, 255, 255]);
        for background in [WHITE, BLACK, [0; 4], [255, 255, 255, 0]] {
            let picture = drawn(4, background, &[(0, 3, yellow), (1, 3, blue), (3, 0, blue)]);
            assert_eq!(picture.pattern(2, 2), [0.5, 0.0, 0.0, 0.25], "{background:?}");
        }
    }

    #[test]
    fn a_pixel_is_shared_between_the_cells_that_it_touches() {
        let picture = drawn(3, WHITE, &[(1, 1, BLACK)]);
        assert_eq!(picture.pattern(2, 2), [1.0 / 9.0; 4]);
        assert_eq!(picture.pattern(1, 6), [0.0, 0.0, 1.0 / 3.0, 1.0 / 3.0, 0.0, 0.0]);
    }

    #[test]
    fn a_floor_over_most_of_the_picture_is_still_ink() {
        let image = RgbaImage::from_fn(2, 10, |_, y| Rgba(if y < 4 { WHITE } else { BLACK }));
        assert_eq!(Picture::new(&image).pattern(2, 1), [1.0, 0.2]);
    }

    #[test]
    fn an_off_white_background_is_empty() {
        let picture = drawn(4, [240, 240, 235, 255], &[(0, 0, [243, 238, 235, 255])]);
        assert_eq!(picture.pattern(1, 1), [0.0]);
    }
}
