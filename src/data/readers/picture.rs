//! PNG and JPEG files.

use std::io::Cursor;
use std::ops::RangeInclusive;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageReader};

use crate::data::{DataError, Picture, Result};

const SIDE: RangeInclusive<u32> = 8..=4096;

pub(super) fn decode(path: &Path, bytes: &[u8]) -> Result<Picture> {
    let damaged = |cause: String| {
        let cause = format!("not a usable PNG or JPEG picture: {}", cause.trim());
        DataError::at(path, cause, "the file may be damaged or cut short; export it again")
    };
    let undecodable = |error: image::ImageError| damaged(error.to_string());
    if is_cut_jpeg(bytes) {
        return Err(damaged("its end is missing".into()));
    }
    // By content: a JPEG named .png is common.
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format();
    let reader = reader.map_err(|error| DataError::io(path, &error))?;
    let mut decoder = reader.into_decoder().map_err(undecodable)?;

    let (width, height) = decoder.dimensions();
    if !SIDE.contains(&width) || !SIDE.contains(&height) {
        return Err(DataError::at(
            path,
            format!("the picture is {width} x {height} pixels"),
            format!("export it with {} to {} pixels a side", SIDE.start(), SIDE.end()),
        ));
    }
    let orientation = decoder.orientation().map_err(undecodable)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    image.apply_orientation(orientation);
    Ok(Picture::new(&image.into_rgba8()))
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

    fn decoded(bytes: &[u8]) -> Result<Picture> {
        decode(Path::new("a.png"), bytes)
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
