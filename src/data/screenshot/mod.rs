//! From a picture as people share it to the pulses that its plot shows.
//!
//! [`Screenshot::new`] finds the plot and paints over all in it that is not a pulse.
//! [`Screenshot::ink`] turns its colours into ink, and [`folded`] makes magnitudes of a bipolar plot.

mod colour_bar;
mod colours;
mod frame;
mod grid;
mod labels;
mod polarity;
mod raster;
mod sine;
mod words;

use image::{RgbImage, RgbaImage};

use super::error::{ParseError, ParseResult};
use frame::Layout;
use raster::{Colour, Raster, distance, runs, share};
pub use raster::{Plane, Rect};

/// The contrast that JPEG gives a plain background near a line.
const JPEG_NOISE: u8 = 10;
/// A smaller plot has no room for lines or text.
const SMALLEST_DRAWING: usize = 64;
const ONE_PLOT: &str = "save one flat PRPD plot alone; or, if the picture holds one, \
                        set plot = [LEFT, TOP, WIDTH, HEIGHT] in dataset.toml to the inside of its axes";

pub struct Screenshot {
    /// Where the plot is in the picture.
    pub plot: Rect,
    /// What was painted over.
    pub erased: Vec<&'static str>,
    raster: Raster,
    background: Colour,
    bar: Option<Vec<Colour>>,
    noise: u8,
    /// It had lines or text, which may have left faint traces.
    is_drawn_on: bool,
    /// For each block of 8 x 8 pixels, the contrast up to which a pixel is background.
    thresholds: Plane<u8>,
}

impl Screenshot {
    /// `stated` is where the plot is, if that is known.
    pub fn new(image: &RgbaImage, stated: Option<Rect>, is_jpeg: bool) -> ParseResult<Self> {
        let whole = Raster::flattened(image);
        let noise = if is_jpeg { JPEG_NOISE } else { 0 };
        let is_small = |rect: Rect| rect.width().min(rect.height()) < SMALLEST_DRAWING;
        let (mut plot, bar, has_axes) = match stated {
            Some(plot) => (plot, None, true),
            None if is_small(whole.bounds()) => (whole.bounds(), None, false),
            None => match frame::layout(&whole, noise) {
                Layout::Bare => {
                    (frame::without_outline(&whole, whole.bounds(), noise), None, false)
                }
                Layout::Plot(plot, bar) if plot.width().min(plot.height()) >= 32 => {
                    (plot, bar, true)
                }
                Layout::Several(all) => {
                    return Err(not_a_plot(&format!("it holds {} plots or panels", all.len())));
                }
                _ => return Err(not_a_plot("it has text, but no level phase axis")),
            },
        };
        let mut raster = if plot == whole.bounds() { whole } else { whole.cropped(plot) };
        let (background, mut erased) = (raster.background(raster.bounds()), Vec::new());
        let mut thresholds = thresholds(&raster, background, is_jpeg);
        if !is_small(plot) {
            erased.extend(
                grid::erase(&mut raster, background, noise, has_axes).then_some("the grid"),
            );
            // A three-phase plot has three.
            let sines = (0..3).take_while(|_| sine::erase(&mut raster, background, noise)).count();
            erased.extend((sines > 0).then_some("the sine"));
            let drawn = has_axes || !erased.is_empty();
            erased.extend(
                (drawn && labels::erase(&mut raster, background, noise)).then_some("labels"),
            );
        }
        if stated.is_none() {
            let contrast = raster.contrast(background);
            check_content(&contrast, has_axes)?;
            if let Some(inner) = without_margins(&contrast).filter(|_| has_axes) {
                (plot, raster) = (inner.inside(plot), raster.cropped(inner));
                let blocks = Rect { left: inner.left / 8, ..thresholds.bounds() };
                thresholds = thresholds.cropped(blocks);
            }
        }
        let is_drawn_on = has_axes && stated.is_none() || !erased.is_empty();
        Ok(Self { plot, erased, raster, background, bar, noise, is_drawn_on, thresholds })
    }

    /// The plot's pixels, without what was painted over.
    pub fn image(&self) -> RgbImage {
        self.raster.image()
    }

    /// Ink that rises with the count, and the name of the colour map if it has one.
    pub fn ink(&self) -> (Plane<u8>, Option<&'static str>) {
        let mut contrast = self.raster.contrast(self.background);
        for (y, row) in contrast.values.chunks_mut(self.raster.width).enumerate() {
            for (block, &threshold) in row.chunks_mut(8).zip(self.thresholds.row(y / 8)) {
                block.iter_mut().for_each(|value| *value *= u8::from(*value > threshold));
            }
        }
        if self.noise > 0 && self.is_drawn_on {
            drop_specks(&mut contrast, 2 * self.noise);
        }
        colours::ink(
            &self.raster,
            contrast,
            self.background,
            self.bar.as_deref(),
            self.noise,
            self.is_drawn_on,
        )
    }
}

/// The magnitudes, if the plot is `stated` or seen to be bipolar. `join` makes one ink of two.
pub fn folded(ink: &Plane<u8>, stated: Option<bool>, join: fn(u8, u8) -> u8) -> Option<Plane<u8>> {
    let axis = match stated {
        Some(true) => polarity::axis(ink),
        None if ink.height >= 32 && ink.width >= 48 => {
            let mut axes = [polarity::axis(ink), ink.height / 2].into_iter();
            axes.find(|&axis| polarity::is_bipolar(ink, axis))?
        }
        _ => return None,
    };
    Some(polarity::fold(ink, axis, join))
}

fn not_a_plot(cause: &str) -> ParseError {
    ParseError::new(format!("the picture is not one PRPD plot: {cause}"), ONE_PLOT)
}

/// JPEG rings in proportion to the strongest contrast nearby. An exact background needs no margin.
fn thresholds(raster: &Raster, background: Colour, is_jpeg: bool) -> Plane<u8> {
    let (width, height) = (raster.width.div_ceil(8), raster.height.div_ceil(8));
    let mut blocks = Plane { width, height, values: vec![0; width * height] };
    let upper = raster.values[..raster.values.len() / 3].iter().step_by(5);
    let near = upper.map(|&colour| distance(colour, background)).filter(|&contrast| contrast < 8);
    let uneven = if share(near.map(|contrast| contrast > 0)) > 0.25 { 7 } else { 0 };
    if !is_jpeg {
        blocks.values.fill(uneven);
        return blocks;
    }
    for (y, row) in raster.contrast(background).values.chunks(raster.width).enumerate() {
        let strongest = blocks.values[y / 8 * width..].iter_mut().zip(row.chunks(8));
        strongest.for_each(|(most, block)| *most = block.iter().copied().fold(*most, u8::max));
    }
    let threshold = |at: usize| {
        let block = Rect {
            left: at % width,
            top: at / width,
            right: at % width + 1,
            bottom: at / width + 1,
        };
        let around = block.grown(1, blocks.bounds());
        let strongest = around.rows().flat_map(|y| &blocks.row(y)[around.columns()]).max();
        (3 + strongest.unwrap_or(&0) / 6).max(uneven)
    };
    Plane { width, height, values: (0..width * height).map(threshold).collect() }
}

/// Clears ink up to `faint` that is thinner than two pixels: what JPEG leaves of a line.
fn drop_specks(contrast: &mut Plane<u8>, faint: u8) {
    let before = contrast.clone();
    for y in 0..before.height {
        for x in runs(before.row(y), 0, 0).flatten().filter(|&x| before.at(x, y) <= faint) {
            let around =
                Rect { left: x, top: y, right: x + 1, bottom: y + 1 }.grown(1, before.bounds());
            let pixels = around.rows().flat_map(|y| &before.row(y)[around.columns()]);
            if pixels.filter(|&&value| value > 0).count() <= 4 {
                contrast.set(x, y, 0);
            }
        }
    }
}

/// Refuses a photograph, a curve, and a chart of every cycle.
fn check_content(contrast: &Plane<u8>, has_axes: bool) -> ParseResult<()> {
    let (width, height) = (contrast.width, contrast.height);
    let inked = |eighth: usize| {
        let rows = (eighth * height / 8..(eighth + 1) * height / 8).step_by(1 + height / 256);
        share(rows.flat_map(|y| contrast.row(y).iter().map(|&value| value > 16)))
    };
    let eighths: [f32; 8] = std::array::from_fn(inked);
    let (least, most) =
        (eighths.into_iter().fold(1.0, f32::min), eighths.into_iter().fold(0.0, f32::max));
    if least > 0.6 {
        return Err(not_a_plot("it has no plain background"));
    }
    if has_axes && least > 0.02 && most < 1.4 * least {
        return Err(not_a_plot("it is alike at every height, as a chart of cycles (PRPS) is"));
    }
    let crossing = |x: usize| {
        let column: Vec<u8> = (0..height).map(|y| contrast.at(x, y)).collect();
        let mut strokes = runs(&column, 48, 1);
        strokes.next().filter(|_| strokes.next().is_none())
    };
    let strokes: Vec<_> = (0..width).step_by(1 + width / 128).map(crossing).collect();
    let spread = |end: fn(&std::ops::Range<usize>) -> usize| {
        let ends = || strokes.iter().flatten().map(end);
        ends().max().unwrap_or(0) - ends().min().unwrap_or(0)
    };
    // Pulses stand on a floor, so their lower edge is level.
    let wanders = 4 * spread(|run| run.start).min(spread(|run| run.end)) > height;
    if has_axes && wanders && share(strokes.iter().map(Option::is_some)) > 0.8 {
        return Err(not_a_plot("it shows a curve, such as a waveform"));
    }
    Ok(())
}

/// Plotting libraries leave a twentieth of the data's width empty on each side.
fn without_margins(contrast: &Plane<u8>) -> Option<Rect> {
    let is_inked = |x: &usize| {
        (0..contrast.height).filter(|&y| contrast.at(*x, y) > 40).count() > contrast.height / 64
    };
    let side = contrast.width / 16;
    let left = (0..side).find(is_inked)?;
    let right = (contrast.width - side..contrast.width).rfind(is_inked)? + 1;
    let even = left.abs_diff(contrast.width - right) <= contrast.width / 80;
    (even && 32 * left > contrast.width).then_some(Rect { left, right, ..contrast.bounds() })
}
