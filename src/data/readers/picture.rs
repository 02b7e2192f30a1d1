//! PNG and JPEG files.

use std::collections::HashMap;
use std::fs;
use std::io::Cursor;
use std::ops::RangeInclusive;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageReader, RgbaImage, imageops};

use crate::data::colour_map::ColourMap;
use crate::data::error::{ParseError, ParseResult};
use crate::data::picture::FAINTEST_INK;
use crate::data::{Pattern, Picture, ReadOptions, Reading, Recording};
use crate::kernels::LEVELS;

const SIDE: RangeInclusive<u32> = 8..=4096;
/// A colour farther than this from the map is a grid line, a label or a blurred edge.
const FARTHEST_COLOUR: u32 = 64;

pub fn read(path: &Path, options: &ReadOptions) -> ParseResult<Reading> {
    let (mut image, mut notes) = (read_image(path)?, Vec::new());
    if let Some(plot @ [left, top, width, height]) = options.plot {
        let inside = |start: u32, length: u32, side| {
            SIDE.contains(&length) && start.saturating_add(length) <= side
        };
        if !inside(left, width, image.width()) || !inside(top, height, image.height()) {
            let cause = format!(
                "the plot {plot:?} does not fit its {} x {} pixels",
                image.width(),
                image.height()
            );
            return Err(ParseError::unstated(
                cause,
                "plot = [LEFT, TOP, WIDTH, HEIGHT], at least 8 pixels a side",
            ));
        }
        image = imageops::crop_imm(&image, left, top, width, height).to_image();
        notes.push(format!("cropped to {plot:?}"));
    }
    let recording = match options.colour_map {
        Some(map) => Recording::Pattern(counts(&image, map, options, &mut notes)?),
        None => Recording::Picture(Picture::new(&image)),
    };
    Ok(Reading::new(recording, options.scale(), notes))
}

/// A pixel's place on the colour map, from 0 to `max_count`, is the count of the bin under it.
fn counts(
    image: &RgbaImage,
    map: ColourMap,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> ParseResult<Pattern> {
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
        return Err(ParseError::unstated(off, "colour_map and plot to those of the picture"));
    }
    let most = options.max_count.unwrap_or(255);
    notes.extend([format!("colours are counts up to {most}"), off]);
    let (rows, phases) = (options.amplitude_bins.unwrap_or(LEVELS), options.phase_bins());
    let counts = picture.means(rows, phases, 255.0 / f64::from(most));
    Ok(Pattern::new(counts, phases, options.length(None, notes)))
}

pub fn read_image(path: &Path) -> ParseResult<RgbaImage> {
    decode(&fs::read(path)?)
}

fn decode(bytes: &[u8]) -> ParseResult<RgbaImage> {
    let damaged = |cause: &str| {
        ParseError::damaged(format!("not a usable PNG or JPEG picture: {}", cause.trim()))
    };
    let undecodable = |error: image::ImageError| damaged(&error.to_string());
    if is_cut_jpeg(bytes) {
        return Err(damaged("its end is missing"));
    }
    // By content: a JPEG named .png is common.
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let mut decoder = reader.into_decoder().map_err(undecodable)?;

    let (width, height) = decoder.dimensions();
    if !SIDE.contains(&width) || !SIDE.contains(&height) {
        return Err(ParseError::new(
            format!("the picture is {width} x {height} pixels"),
            format!("export it with {} to {} pixels a side", SIDE.start(), SIDE.end()),
        ));
    }
    let orientation = decoder.orientation().map_err(undecodable)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgba8())
}

/// The decoder would paint the missing rows grey, which reads as ink.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: u8 = 0xd9;
    let last = |marker| bytes.windows(2).rposition(|pair| pair == [0xff, marker]);
    bytes.starts_with(&[0xff, 0xd8]) && last(END_OF_IMAGE) <= last(START_OF_SCAN)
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
        assert!(refusal(&encoded(4097, ImageFormat::Png)).contains("4097 x 32"));
        assert!(refusal(&encoded(1, ImageFormat::Png)).contains("8 to 4096"));
    }
}
