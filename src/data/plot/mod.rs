//! A recording drawn as engineers know it. Phase runs from 0° to 360°, left to right.

mod axes;

use std::f64::consts::TAU;
use std::path::Path;

use image::imageops::{self, FilterType};
use image::{Rgba, RgbaImage};

use super::colour_map::ColourMap;
use super::{Pattern, Picture, Recording, Result, Scale, Sequence, readers};
use axes::{Axis, HEIGHT, PANEL, WHITE, WIDTH, titled, with_axes};

const MARGIN: u32 = 2;
const GRID: Rgba<u8> = Rgba([215, 215, 215, 255]);
const WAVE: Rgba<u8> = Rgba([140, 140, 140, 255]);

/// The PRPD plot, with the PRPS on its right if there is one, or a picture's original on its left.
pub fn panels(
    name: &str,
    recording: &Recording,
    scale: Option<Scale>,
    original: Option<&Path>,
) -> Result<Vec<RgbaImage>> {
    let (scale, mut panels) = (scale.unwrap_or(Scale::OF_AXIS), Vec::new());
    if let Some(path) = original.filter(|path| readers::is_picture(path)) {
        let image = readers::read_image(path).map_err(|error| error.at(path))?;
        let image = imageops::resize(&image, WIDTH, HEIGHT, FilterType::Triangle);
        panels.push(titled(&image, &format!("{name}: the picture")));
    }
    if let Recording::Picture(picture) = recording {
        panels.push(ink(picture, name, scale));
    }
    panels.extend(recording.by_level().map(|pattern| prpd(&pattern, name, scale)));
    panels.extend(recording.sequence().map(|sequence| prps(&sequence, name, scale)));
    Ok(panels)
}

/// The colour of a count, from 0 for the fewest to 1 for the most.
fn heat(shade: f64) -> Rgba<u8> {
    // The map's first tenth is too dark to tell from its last.
    let [r, g, b] = ColourMap::Turbo.colour(0.1 + 0.9 * shade.min(1.0));
    Rgba([r, g, b, 255])
}

/// One row of panels for each recording.
pub fn sheet(rows: &[Vec<RgbaImage>]) -> RgbaImage {
    let start = |index: usize, side: u32| MARGIN + index as u32 * (side + MARGIN);
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut sheet =
        RgbaImage::from_pixel(start(columns, PANEL[0]), start(rows.len(), PANEL[1]), WAVE);
    for (row, panels) in rows.iter().enumerate() {
        for (column, panel) in panels.iter().enumerate() {
            let (x, y) = (start(column, PANEL[0]), start(row, PANEL[1]));
            imageops::replace(&mut sheet, panel, x.into(), y.into());
        }
    }
    sheet
}

fn amplitude_name(scale: Scale) -> String {
    scale.unit.map_or("amplitude".into(), |unit| format!("amplitude ({unit})"))
}

/// The lowest `share` of the PRPD's amplitude axis, without axes and on a clear background.
pub(crate) fn bare(recording: &Recording, share: f64) -> RgbaImage {
    const MOST: usize = 128;
    let draw = |[rows, columns]: [usize; 2], shade: &dyn Fn(usize) -> f64| {
        let rows = ((share * rows as f64).round() as usize).clamp(1, rows);
        let size = [columns, rows].map(|side| side.min(MOST) as u32);
        let pixel = |x, y| shade_or_clear(strongest([rows, columns], size, [x, y], shade));
        RgbaImage::from_fn(size[0], size[1], pixel)
    };
    if let Recording::Picture(picture) = recording {
        return draw(recording.shape(), &|cell| f64::from(picture.ink()[cell]) / 255.0);
    }
    let pattern = recording.by_level().expect("only a picture has no counts");
    let full = fullest(&pattern);
    draw([pattern.rows, pattern.phases], &|cell| f64::from(pattern.counts[cell]).ln_1p() / full)
}

/// As [`heat`] in 32 steps, which keep a file small, and clear for 0.
pub(crate) fn shade_or_clear(shade: f64) -> Rgba<u8> {
    if shade > 0.0 { heat((32.0 * shade).ceil() / 32.0) } else { Rgba([0; 4]) }
}

/// The logarithm of the largest count.
fn fullest(pattern: &Pattern) -> f64 {
    f64::from(pattern.counts.iter().copied().fold(1.0, f32::max)).ln_1p()
}

/// Amplitude upwards; the colour is the logarithm of the count, up to the largest.
fn prpd(pattern: &Pattern, name: &str, scale: Scale) -> RgbaImage {
    let full = fullest(pattern);
    let shade = |cell: usize| f64::from(pattern.counts[cell]).ln_1p() / full;
    let plot = heat_map([pattern.rows, pattern.phases], shade, true);
    let panel = titled(&plot, &format!("{name}: PRPD of {} cycles", pattern.cycles));
    let counts = Axis("pulses", &|shade| (shade * full).exp_m1());
    with_axes(panel, Axis(&amplitude_name(scale), &|place| scale.at(place)), counts, heat)
}

/// Cycles upwards; the colour is the root of the level, so that weak pulses show.
fn prps(sequence: &Sequence, name: &str, scale: Scale) -> RgbaImage {
    let shade = |cell: usize| (f64::from(sequence.levels[cell]) / 255.0).sqrt();
    let panel = titled(
        &heat_map([sequence.cycles, sequence.phases], shade, false),
        &format!("{name}: PRPS"),
    );
    let cycles = Axis("cycle", &|place| place * sequence.cycles as f64);
    with_axes(panel, cycles, Axis(&amplitude_name(scale), &|shade| scale.at(shade * shade)), heat)
}

fn ink(picture: &Picture, name: &str, scale: Scale) -> RgbaImage {
    let shade = |cell: usize| f64::from(picture.ink()[cell]) / 255.0;
    let panel = titled(
        &heat_map([picture.height(), picture.width()], shade, true),
        &format!("{name}: as it was read"),
    );
    with_axes(
        panel,
        Axis(&amplitude_name(scale), &|place| scale.at(place)),
        Axis("ink (%)", &|shade| 100.0 * shade),
        heat,
    )
}

/// A pixel shows the strongest of its cells, so that no single pulse is lost.
fn strongest(
    [rows, columns]: [usize; 2],
    [width, height]: [u32; 2],
    [x, y]: [u32; 2],
    shade: impl Fn(usize) -> f64,
) -> f64 {
    let under = |pixel: u32, pixels: u32, cells: usize| {
        let edge = |pixel: u32| (u64::from(pixel) * cells as u64 / u64::from(pixels)) as usize;
        edge(pixel)..edge(pixel + 1).max(edge(pixel) + 1)
    };
    let cells = under(height - 1 - y, height, rows)
        .flat_map(|row| under(x, width, columns).map(move |column| row * columns + column));
    cells.map(shade).fold(0.0, f64::max)
}

fn heat_map(shape: [usize; 2], shade: impl Fn(usize) -> f64, wave: bool) -> RgbaImage {
    RgbaImage::from_fn(WIDTH, HEIGHT, |x, y| {
        let strongest = strongest(shape, [WIDTH, HEIGHT], [x, y], &shade);
        let voltage = (TAU * (f64::from(x) + 0.5) / f64::from(WIDTH)).sin();
        if strongest > 0.0 {
            heat(strongest)
        } else if wave && (f64::from(HEIGHT) * (0.5 - 0.45 * voltage) - f64::from(y)).abs() < 0.8 {
            WAVE
        } else if x % (WIDTH / 4) == 0 || y % (HEIGHT / 4) == 0 {
            GRID
        } else {
            WHITE
        }
    })
}
