//! A screenshot gives the pulses of its plot, and nothing else.

use std::f64::consts::TAU;
use std::io::Cursor;

use image::{DynamicImage, ImageBuffer, ImageFormat, Luma, Rgb, RgbImage};
use itertools::Itertools;
use ssafl::data::{Picture, Recording};

use super::writers::*;
use super::*;

/// At shares of the cycle and of the amplitude range; `fixtures/generate.py` has the same formula.
fn counts_at(x: f64, y: f64) -> f64 {
    let cluster = |at: [f64; 2], spread: f64| {
        (-((x - at[0]) / 0.07).powi(2) - ((y - at[1]) / spread).powi(2)).exp()
    };
    (100.0 * cluster([0.2, 0.35], 0.12)
        + 60.0 * cluster([0.7, 0.25], 0.1)
        + if y < 0.06 { 40.0 } else { 0.0 })
    .floor()
}

fn picture(read: &Reading) -> &Picture {
    let Recording::Picture(picture) = &read.recording else { panic!("a picture") };
    picture
}

/// The correlation of its ink with the counts.
pub fn likeness(read: &Reading) -> f64 {
    let middle = |bin: u8| (f64::from(bin) + 0.5) / 64.0;
    let counts = (0..64).cartesian_product(0..64).map(|(y, x)| counts_at(middle(x), middle(y)));
    let [a, b] =
        [counts.collect_vec(), picture(read).pattern(64, 64).into_iter().map(f64::from).collect()]
            .map(|all| {
                let mean = all.iter().sum::<f64>() / all.len() as f64;
                all.into_iter().map(|value| value - mean).collect_vec()
            });
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

fn saved(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// `colour` is asked for shares of the width, and of the height from the bottom.
fn drawn(colour: impl Fn(f64, f64) -> [u8; 3]) -> RgbImage {
    RgbImage::from_fn(256, 192, |x, y| {
        Rgb(colour((f64::from(x) + 0.5) / 256.0, (191.5 - f64::from(y)) / 192.0))
    })
}

/// Through evenly spaced colours.
fn mapped(colours: &[[u8; 3]], count: f64) -> [u8; 3] {
    let place = (count / 100.0).min(0.999) * (colours.len() - 1) as f64;
    let [from, to] = [0, 1].map(|next| colours[place as usize + next].map(f64::from));
    [0, 1, 2].map(|at| (from[at] + place.fract() * (to[at] - from[at])) as u8)
}

fn read(image: RgbImage, stated: &str) -> Reading {
    Place::with_sites(&[]).read("a.png", saved(image, ImageFormat::Png), stated).unwrap()
}

const WHITE: [u8; 3] = [255; 3];
const BLUES: [[u8; 3]; 2] = [WHITE, [0, 0, 255]];

#[test]
fn the_plot_is_found_and_all_else_is_left_out() {
    for name in ["light.png", "dark.jpg", "frameless.png"] {
        let read = Place::with_sites(&[]).read(name, fixture(name), "").unwrap();
        assert!(likeness(&read) > 0.9, "{name}: {} {:?}", likeness(&read), read.notes);
        // Only the grid, the sine and the legend reach the top third.
        let top = picture(&read).pattern(3, 1)[2];
        assert!(top < 1e-4, "{name}: {top} {:?}", read.notes);
    }
}

#[test]
fn what_is_not_one_plot_is_refused() {
    let place = Place::with_sites(&[]);
    let photograph = drawn(|x, y| [(255.0 * x) as u8, (255.0 * y) as u8, (255.0 * x * y) as u8]);
    for (bytes, cause) in [
        (fixture("two-plots.png"), "2 plots"),
        (fixture("three-dimensional.png"), "no level phase axis"),
        (fixture("waveform.png"), "waveform"),
        (saved(photograph, ImageFormat::Png), "no plain background"),
    ] {
        assert_has(&place.refusal("a.png", bytes, ""), cause);
    }
}

#[test]
fn axes_and_a_sine_alone_are_no_pulses() {
    let empty = drawn(|x, y| {
        let on = |value: f64, lines: &[f64]| lines.iter().any(|line| (value - line).abs() < 0.003);
        match (0.1..0.95).contains(&x) && (0.15..0.93).contains(&y) {
            _ if (y - 0.5 - 0.45 * (TAU * x).sin()).abs() < 0.015 => [255, 0, 0],
            true if on(x, &[0.102, 0.948]) || on(y, &[0.152, 0.928]) => [0; 3],
            true if on(x, &[0.31, 0.525, 0.74]) => [200; 3],
            _ => WHITE,
        }
    });
    assert!(read(empty, "").recording.is_blank());
}

#[test]
fn ink_rises_with_the_count_in_any_colour_map() {
    let (yellow, red) = ([255, 255, 0], [255, 0, 0]);
    for colours in [
        &BLUES[..],
        &[[0; 3], WHITE, yellow, red],
        &[WHITE, [0, 0, 255], yellow, [255, 128, 0], red],
    ] {
        let found = likeness(&read(drawn(|x, y| mapped(colours, counts_at(x, y))), ""));
        assert!(found > 0.95, "{colours:?}: {found}");
    }
}

#[test]
fn a_noise_floor_is_no_axis_and_a_bare_plot_stays_whole() {
    for height in [0.01, 0.3, 0.5] {
        let image = drawn(|x, y| {
            if (y - height).abs() < 0.004 || x < 0.004 && (height..0.8).contains(&y) {
                [0; 3]
            } else {
                WHITE
            }
        });
        let inked = image.pixels().filter(|pixel| pixel.0 != WHITE).count();
        let read = read(image, "");
        assert_eq!(read.recording.shape(), [192, 256]);
        assert_eq!(picture(&read).ink().iter().filter(|&&ink| ink == 255).count(), inked);
    }
}

#[test]
fn a_bipolar_plot_is_folded_unless_that_is_denied() {
    let mirrored = || drawn(|x, y| mapped(&BLUES, counts_at(x, (2.0 * y - 1.0).abs())));
    let opposed = drawn(|x, y| {
        mapped(&BLUES, counts_at(x, (2.0 * y - 1.0).abs()) * f64::from((x < 0.5) == (y > 0.5)))
    });
    for image in [mirrored(), opposed] {
        let read = read(image, "");
        assert!(likeness(&read) > 0.95, "{:?}", read.notes);
    }
    assert_eq!(read(mirrored(), "bipolar = false").recording.shape(), [192, 256]);
    let lone = || drawn(|x, y| if (x - 0.7).hypot(y - 0.5) < 0.08 { [0; 3] } else { WHITE });
    assert_eq!(read(lone(), "").recording.shape(), [192, 256]);
    assert_eq!(read(lone(), "bipolar = true").recording.shape(), [96, 256]);
}

#[test]
fn a_stated_plot_may_be_in_fractions() {
    let image = || drawn(|x, y| mapped(&BLUES, counts_at(x, y)));
    let [pixels, fractions] = ["plot = [64, 96, 128, 96]", "plot = [0.25, 0.5, 0.5, 0.5]"]
        .map(|plot| read(image(), plot).recording);
    assert!(pixels == fractions && pixels.shape() == [96, 128]);
}

#[test]
fn every_format_is_read() {
    let (place, image) = (Place::with_sites(&[]), || drawn(|x, y| mapped(&BLUES, counts_at(x, y))));
    for (name, format) in [("a.bmp", ImageFormat::Bmp), ("a.tif", ImageFormat::Tiff)] {
        assert!(
            place.read(name, saved(image(), format), "").unwrap().recording
                == read(image(), "").recording
        );
    }
    let trailed = [saved(image(), ImageFormat::Jpeg), b"\xff\xda trailer".to_vec()].concat();
    assert!(likeness(&place.read("a.jpg", trailed, "").unwrap()) > 0.95);
    let deep =
        ImageBuffer::from_fn(16, 16, |x, y| Luma([if (x, y) == (3, 12) { 40u16 } else { 0 }]));
    let read = place.read("a.png", saved(deep, ImageFormat::Png), "").unwrap();
    assert_eq!(picture(&read).ink()[3 * 16 + 3], 40);
}

#[test]
fn a_model_of_the_first_release_reads_pictures_as_it_did() {
    let place = Place::with_sites(&[]);
    let rainbow = [[0, 0, 255], [0, 255, 255], [0, 255, 0], [255, 255, 0], [255, 0, 0]];
    let image =
        drawn(|x, y| if counts_at(x, y) > 0.0 { mapped(&rainbow, counts_at(x, y)) } else { WHITE });
    place.write("a.png", saved(image, ImageFormat::Png));
    let mut model = Vec::new();
    let packed = include_bytes!("../fixtures/model-1.safetensors.gz");
    std::io::copy(&mut flate2::read::GzDecoder::new(&packed[..]), &mut model).unwrap();
    place.write("run/model.safetensors", model);
    let entries =
        Model::open(place.path("run")).unwrap().list_files([place.path("a.png")], None).unwrap();
    let (then, now) = (
        entries[0].source.read().unwrap(),
        data::Source::file(place.path("a.png")).read().unwrap(),
    );
    assert!(picture(&then).ink().iter().all(|ink| [0, 255].contains(ink)));
    assert!(likeness(&now) > 0.9 && then.recording.fingerprint() == now.recording.fingerprint());
}
