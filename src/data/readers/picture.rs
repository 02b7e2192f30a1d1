//! PNG, JPEG, BMP and TIFF files.

use std::collections::HashMap;
use std::fs;
use std::io::Cursor;
use std::ops::RangeInclusive;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageReader, RgbaImage, imageops};

use crate::data::colour_map::ColourMap;
use crate::data::error::{ParseError, ParseResult};
use crate::data::picture::FAINTEST_INK;
use crate::data::read_options::Ink;
use crate::data::screenshot::{self, Plane, Rect, Screenshot};
use crate::data::{Pattern, Picture, ReadOptions, Reading, Recording};
use crate::kernels::LEVELS;

const SIDE: RangeInclusive<u32> = 8..=8192;
const MOST_PIXELS: u32 = 1 << 25;
/// A colour farther than this from the map is a grid line, a label or a blurred edge.
const FARTHEST_COLOUR: u32 = 64;
const JPEG_START: [u8; 2] = [0xff, 0xd8];

pub fn read(path: &Path, options: &ReadOptions) -> ParseResult<Reading> {
    let bytes = fs::read(path)?;
    let (image, mut notes) = (decode(&bytes)?, Vec::new());
    let stated = options.plot.map(|plot| plot_in(&image, plot)).transpose()?;
    let found = Screenshot::new(&image, stated, bytes.starts_with(&JPEG_START))?;
    let Rect { left, top, .. } = found.plot;
    let [left, top, width, height] =
        [left, top, found.plot.width(), found.plot.height()].map(|side| side as u32);
    if (width, height) != image.dimensions() {
        notes.push(format!("cropped to {:?}", [left, top, width, height]));
    }
    notes.extend(
        (!found.erased.is_empty()).then(|| format!("left out: {}", found.erased.join(", "))),
    );
    let pixels = || match found.erased.is_empty() {
        // As they are, with their opacity.
        true => imageops::crop_imm(&image, left, top, width, height).to_image(),
        false => DynamicImage::from(found.image()).into_rgba8(),
    };
    let ink = match (options.colour_map, options.ink) {
        (Some(map), _) => plane(steps(&pixels(), map, &mut notes)?),
        (None, Some(Ink::Contrast)) => plane(Picture::new(&pixels())),
        (None, _) => {
            let (ink, map) = found.ink();
            notes.extend(map.map(|name| format!("the colour map is {name}")));
            ink
        }
    };
    let join = if options.colour_map.is_some() { u8::saturating_add } else { u8::max };
    let folded = screenshot::folded(&ink, options.bipolar, join);
    notes.extend(folded.is_some().then(|| "bipolar, so folded about the middle".into()));
    let is_plain = found.erased.is_empty()
        && folded.is_none()
        && (stated.is_some() || (width, height) == image.dimensions());
    let Plane { width, height, values } = folded.unwrap_or(ink);
    let picture = Picture::from_ink(width, height, upside_down(&values, width));
    let recording = match options.colour_map {
        Some(_) => Recording::Pattern(counts(&picture, options, &mut notes)),
        None if is_plain && options.ink != Some(Ink::Contrast) => {
            Recording::Picture(picture.known_as(&pixels()))
        }
        None => Recording::Picture(picture),
    };
    Ok(Reading::new(recording, options.scale(), notes))
}

fn upside_down(values: &[u8], width: usize) -> Vec<u8> {
    values.rchunks(width).collect::<Vec<_>>().concat()
}

fn plane(picture: Picture) -> Plane<u8> {
    let (width, height) = (picture.width(), picture.height());
    Plane { width, height, values: upside_down(picture.ink(), width) }
}

/// `plot` is in pixels, or in fractions of the picture if none of its numbers is above 1.
fn plot_in(image: &RgbaImage, plot: [f64; 4]) -> ParseResult<Rect> {
    let (width, height) = image.dimensions();
    let in_fractions = plot.iter().all(|&number| number <= 1.0);
    let ends = |start: f64, length: f64, side: u32| {
        let scale = if in_fractions { f64::from(side) } else { 1.0 };
        let [start, end] = [start, start + length].map(|end| (end * scale).round() as u32);
        (end <= side && SIDE.contains(&end.saturating_sub(start)))
            .then_some((start as usize, end as usize))
    };
    let found = ends(plot[0], plot[2], width).zip(ends(plot[1], plot[3], height));
    let ((left, right), (top, bottom)) = found.ok_or_else(|| {
        ParseError::unstated(
            format!("the plot {plot:?} does not fit its {width} x {height} pixels"),
            "plot = [LEFT, TOP, WIDTH, HEIGHT] inside the picture, and at least 8 pixels a side",
        )
    })?;
    Ok(Rect { left, top, right, bottom })
}

/// Each pixel's place on the colour map, from 0 to 255.
fn steps(image: &RgbaImage, map: ColourMap, notes: &mut Vec<String>) -> ParseResult<Picture> {
    let colours: Vec<_> = (0..=255).map(|step| map.colour(f64::from(step) / 255.0)).collect();
    let nearest = |colour: [u8; 3]| {
        let distance = |step: &u8| {
            let channels = colours[usize::from(*step)].iter().zip(colour);
            channels.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>()
        };
        (1..=u8::MAX).min_by_key(distance).filter(|step| distance(step) <= FARTHEST_COLOUR.pow(2))
    };
    let (mut known, mut inked, mut foreign) = (HashMap::new(), 0, 0);
    let picture = Picture::shaded(image, |colour, contrast| {
        if contrast == 0 || (contrast < FAINTEST_INK && map != ColourMap::Grey) {
            return 0;
        }
        let step = *known.entry(colour).or_insert_with(|| nearest(colour));
        (inked, foreign) = (inked + 1, foreign + usize::from(step.is_none()));
        // Grey runs away from the background, be that black or white.
        step.map_or(0, |step| if map == ColourMap::Grey { contrast } else { step })
    });
    let off =
        format!("{}% of the drawn pixels are not of the colour map", 100 * foreign / inked.max(1));
    if 2 * foreign > inked {
        return Err(ParseError::new(
            off,
            "leave out `colour_map`, and the picture's own colours are used",
        ));
    }
    notes.push(off);
    Ok(picture)
}

/// A pixel's step, from 0 to `max_count`, is the count of the bin under it.
fn counts(steps: &Picture, options: &ReadOptions, notes: &mut Vec<String>) -> Pattern {
    let most = options.max_count.unwrap_or(255);
    notes.push(format!("colours are counts up to {most}"));
    let (rows, phases) = (options.amplitude_bins.unwrap_or(LEVELS), options.phase_bins());
    Pattern::new(
        steps.means(rows, phases, 255.0 / f64::from(most)),
        phases,
        options.length(None, notes),
    )
}

pub fn read_image(path: &Path) -> ParseResult<RgbaImage> {
    decode(&fs::read(path)?)
}

fn decode(bytes: &[u8]) -> ParseResult<RgbaImage> {
    let damaged =
        |cause: &str| ParseError::damaged(format!("not a usable picture: {}", cause.trim()));
    let undecodable = |error: image::ImageError| damaged(&error.to_string());
    if is_cut_jpeg(bytes) {
        return Err(damaged("its end is missing"));
    }
    // By content: a JPEG named .png is common.
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let mut decoder = reader.into_decoder().map_err(undecodable)?;

    let (width, height) = decoder.dimensions();
    if !SIDE.contains(&width) || !SIDE.contains(&height) || width * height > MOST_PIXELS {
        return Err(ParseError::new(
            format!("the picture is {width} x {height} pixels"),
            format!(
                "export it with {} to {} pixels a side, and up to 33 million in all",
                SIDE.start(),
                SIDE.end()
            ),
        ));
    }
    let orientation = decoder.orientation().map_err(undecodable)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    image.apply_orientation(orientation);
    if let DynamicImage::ImageLuma16(counts) = &mut image {
        // Counts saved as they are would all round to 0 in eight bits.
        let most = counts.iter().copied().max().filter(|&most| most < 2048);
        let gain = most.map_or(1, |most| u16::MAX / most.max(255));
        counts.iter_mut().for_each(|count| *count *= gain);
    }
    Ok(image.into_rgba8())
}

/// The decoder would paint the missing rows grey, which reads as ink.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    let Some(mut rest) = bytes.strip_prefix(&JPEG_START) else { return false };
    // Segments are passed over by their lengths, since one may hold a whole thumbnail.
    loop {
        rest = match *rest {
            [0xff, START_OF_SCAN, ..] => return !rest.windows(2).any(|pair| pair == END_OF_IMAGE),
            [0xff, 0xff, ..] | [..=0xfe, ..] => &rest[1..],
            [0xff, _, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            _ => return true,
        };
    }
}

#[cfg(test)]
mod tests {
    use image::{ImageFormat, Rgb, RgbImage};

    use super::*;

    /// Blue in the bottom left quarter.
    fn encoded(width: u32, format: ImageFormat) -> Vec<u8> {
        let colour = |x, y| Rgb(if x < width / 2 && y >= 16 { [0, 0, 255] } else { [255; 3] });
        let mut bytes = Cursor::new(Vec::new());
        RgbImage::from_fn(width, 32, colour).write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    fn decoded(bytes: &[u8]) -> crate::data::Result<Picture> {
        decode(bytes)
            .map(|image| Picture::new(&image))
            .map_err(|error| error.at(Path::new("a.png")))
    }

    #[test]
    fn both_formats_give_the_pattern() {
        for (format, tolerance) in [(ImageFormat::Png, 0.0), (ImageFormat::Jpeg, 0.03)] {
            let pattern = decoded(&encoded(32, format)).unwrap().pattern(2, 2);
            for (found, expected) in pattern.iter().zip([1.0, 0.0, 0.0, 0.0]) {
                assert!((found - expected).abs() <= tolerance, "{format:?} {pattern:?}");
            }
        }
    }

    #[test]
    fn cut_files_and_odd_sizes_are_refused() {
        let refusal = |bytes: &[u8]| decoded(bytes).unwrap_err().to_string();
        for format in [ImageFormat::Png, ImageFormat::Jpeg] {
            let whole = encoded(32, format);
            for length in [3, whole.len() / 2, whole.len() - 30] {
                assert!(refusal(&whole[..length]).contains("cut short"), "{format:?} {length}");
            }
        }
        assert!(refusal(&encoded(8193, ImageFormat::Png)).contains("8193 x 32"));
        assert!(refusal(&encoded(1, ImageFormat::Png)).contains("8 to 8192"));
    }
}
