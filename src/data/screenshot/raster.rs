//! Opaque pixels, rectangles of them, and how far their colours are from a background.

use std::ops::Range;

use image::{Rgb, RgbImage, RgbaImage};

pub type Colour = [u8; 3];

/// The largest difference in any channel, so that yellow on white counts as much as blue.
#[inline]
pub fn distance(a: Colour, b: Colour) -> u8 {
    a[0].abs_diff(b[0]).max(a[1].abs_diff(b[1])).max(a[2].abs_diff(b[2]))
}

/// 0 for a grey.
pub fn chroma([r, g, b]: Colour) -> u8 {
    r.max(g).max(b) - r.min(g).min(b)
}

/// The direction of a colour from the background, which a thin line keeps however faint it is.
#[derive(Clone, Copy)]
pub struct Hue([f32; 3]);

impl Hue {
    pub fn of(colour: Colour, background: Colour) -> Self {
        let way = [0, 1, 2].map(|at| f32::from(colour[at]) - f32::from(background[at]));
        let length = way.iter().map(|part| part * part).sum::<f32>().sqrt().max(1.0);
        Self(way.map(|part| part / length))
    }

    pub fn is_like(self, other: Self) -> bool {
        self.0.iter().zip(other.0).map(|(a, b)| a * b).sum::<f32>() > 0.94
    }
}

/// Channel by channel, which finds the same colour wherever one prevails.
pub fn commonest(colours: impl Iterator<Item = Colour>) -> Colour {
    let mut counts = [[0u32; 256]; 3];
    for colour in colours {
        (0..3).for_each(|channel| counts[channel][usize::from(colour[channel])] += 1);
    }
    counts.map(|counts| (0..=u8::MAX).max_by_key(|&value| counts[usize::from(value)]).unwrap_or(0))
}

/// The share of `items` that are true; 0 of none.
pub fn share(items: impl Iterator<Item = bool>) -> f32 {
    let (all, some) = items.fold((0u32, 0u32), |(all, some), is| (all + 1, some + u32::from(is)));
    some as f32 / all.max(1) as f32
}

/// `right` and `bottom` lie just outside it. Rows count from the top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rect {
    pub left: usize,
    pub top: usize,
    pub right: usize,
    pub bottom: usize,
}

impl Rect {
    pub fn width(self) -> usize {
        self.right.saturating_sub(self.left)
    }

    pub fn height(self) -> usize {
        self.bottom.saturating_sub(self.top)
    }

    pub fn area(self) -> usize {
        self.width() * self.height()
    }

    pub fn columns(self) -> Range<usize> {
        self.left..self.right
    }

    pub fn rows(self) -> Range<usize> {
        self.top..self.bottom
    }

    pub fn centre(self) -> [usize; 2] {
        [(self.left + self.right) / 2, (self.top + self.bottom) / 2]
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.left.max(other.left) < self.right.min(other.right)
            && self.top.max(other.top) < self.bottom.min(other.bottom)
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
        }
    }

    /// Larger by `margin` on every side, but not past the end of `within`.
    pub fn grown(self, margin: usize, within: Self) -> Self {
        Self {
            left: self.left.saturating_sub(margin),
            top: self.top.saturating_sub(margin),
            right: (self.right + margin).min(within.right),
            bottom: (self.bottom + margin).min(within.bottom),
        }
    }

    /// From the coordinates of a crop to those of the picture that it was cut from.
    pub fn inside(self, crop: Self) -> Self {
        Self {
            left: self.left + crop.left,
            top: self.top + crop.top,
            right: self.right + crop.left,
            bottom: self.bottom + crop.top,
        }
    }
}

/// A value for each pixel, row by row from the top.
#[derive(Clone, PartialEq)]
pub struct Plane<T> {
    pub width: usize,
    pub height: usize,
    pub values: Vec<T>,
}

pub type Raster = Plane<Colour>;

impl<T: Copy> Plane<T> {
    #[inline]
    pub fn at(&self, x: usize, y: usize) -> T {
        self.values[y * self.width + x]
    }

    #[inline]
    pub fn set(&mut self, x: usize, y: usize, value: T) {
        self.values[y * self.width + x] = value;
    }

    /// The nearest pixel, or the nearest one inside.
    #[inline]
    pub fn near(&self, x: f32, y: f32) -> T {
        let pixel =
            |place: f32, side: usize| ((place + 0.5) as i32).clamp(0, side as i32 - 1) as usize;
        self.at(pixel(x, self.width), pixel(y, self.height))
    }

    pub fn row(&self, y: usize) -> &[T] {
        &self.values[y * self.width..][..self.width]
    }

    pub fn bounds(&self) -> Rect {
        Rect { left: 0, top: 0, right: self.width, bottom: self.height }
    }

    pub fn cropped(&self, rect: Rect) -> Self {
        let rows: Vec<_> = rect.rows().map(|y| &self.row(y)[rect.columns()]).collect();
        Self { width: rect.width(), height: rect.height(), values: rows.concat() }
    }

    pub fn fill(&mut self, rect: Rect, value: T) {
        rect.rows().for_each(|y| self.values[y * self.width..][rect.columns()].fill(value));
    }
}

impl Raster {
    /// Laid on white, or on black if what is opaque is mostly white itself.
    pub fn flattened(image: &RgbaImage) -> Self {
        let pixels = image.as_raw().as_chunks::<4>().0;
        let opaque = pixels.iter().step_by(7).filter(|pixel| pixel[3] >= 128);
        let is_white = share(opaque.map(|&[r, g, b, _]| r.min(g).min(b) > 200)) > 0.5;
        let is_clear = share(pixels.iter().step_by(7).map(|pixel| pixel[3] < 128)) > 0.5;
        let backdrop = if is_white && is_clear { 0 } else { 255 };
        let flatten = |&[r, g, b, alpha]: &[u8; 4]| match u32::from(alpha) {
            255 => [r, g, b],
            alpha => [r, g, b]
                .map(|value| ((u32::from(value) * alpha + backdrop * (255 - alpha)) / 255) as u8),
        };
        let (width, height) = (image.width() as usize, image.height() as usize);
        Self { width, height, values: pixels.iter().map(flatten).collect() }
    }

    pub fn image(&self) -> RgbImage {
        let colour = |x, y| Rgb(self.at(x as usize, y as usize));
        RgbImage::from_fn(self.width as u32, self.height as u32, colour)
    }

    /// The commonest colour of the upper half of `rect`: the noise floor may fill the lower one.
    pub fn background(&self, rect: Rect) -> Colour {
        let step = 1 + rect.height() / 128;
        let rows = rect.rows().take(rect.height().div_ceil(2)).step_by(step);
        commonest(rows.flat_map(|y| self.row(y)[rect.columns()].iter().copied()))
    }

    /// The colour of most of the ink.
    pub fn usual_ink(&self, background: Colour) -> Colour {
        let ink =
            self.values.iter().step_by(13).filter(|&&colour| distance(colour, background) > 20);
        commonest(ink.copied())
    }

    pub fn contrast(&self, background: Colour) -> Plane<u8> {
        // Most of a plot is background, which is passed over many pixels at a time.
        let (blank, mut values) = ([background; 16], vec![0; self.values.len()]);
        for (values, colours) in values.chunks_mut(16).zip(self.values.chunks(16)) {
            if colours.as_flattened() != blank.as_flattened() {
                values
                    .iter_mut()
                    .zip(colours)
                    .for_each(|(value, &colour)| *value = distance(colour, background));
            }
        }
        Plane { width: self.width, height: self.height, values }
    }

    /// Farther from a drawn line's middle than its ink reaches, in pixels.
    pub fn line_reach(&self) -> usize {
        2 + self.width.max(self.height) / 700
    }
}

/// The stretches of `values` above `threshold`, joined across gaps of up to `gap`.
pub fn runs(values: &[u8], threshold: u8, gap: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next + values[next..].iter().position(|&value| value > threshold)?;
        next = start;
        loop {
            next += values[next..].iter().take_while(|&&value| value > threshold).count();
            match values[next..].iter().take(gap + 1).position(|&value| value > threshold) {
                Some(skipped) => next += skipped,
                None => return Some(start..next),
            }
        }
    })
}
