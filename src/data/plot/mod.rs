//! A recording drawn as engineers know it. Phase runs from 0° to 360°, left to right.

mod axes;

use std::f64::consts::TAU;
use std::path::Path;

use image::imageops::{self, FilterType};
use image::{Rgba, RgbaImage};

use super::colour_map::ColourMap;
use super::{Pattern, Picture, Recording, Result, Scale, Sequence, Unit, readers};
use axes::{Axis, HEIGHT, PANEL, WHITE, WIDTH, titled, with_axes};

const MARGIN: u32 = 2;
const GRID: Rgba<u8> = Rgba([215, 215, 215, 255]);
const WAVE: Rgba<u8> = Rgba([140, 140, 140, 255]);
/// For amplitudes whose range is not known.
const SHARE: Scale = Scale { unit: Some(Unit::PERCENT), range: [0.0, 100.0] };

/// The PRPD plot, with the PRPS on its right if there is one, or a picture's original on its left.
pub fn panels(
    name: &str,
    recording: &Recording,
    scale: Option<Scale>,
    original: Option<&Path>,
) -> Result<Vec<RgbaImage>> {
    let (scale, mut panels) = (scale.unwrap_or(SHARE), Vec::new());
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
pub(crate) fn heat(shade: f64) -> Rgba<u8> {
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

/// Amplitude upwards; the colour is the logarithm of the count, up to the largest.
fn prpd(pattern: &Pattern, name: &str, scale: Scale) -> RgbaImage {
    let full = f64::from(pattern.counts.iter().copied().fold(1.0, f32::max)).ln_1p();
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
fn heat_map([rows, columns]: [usize; 2], shade: impl Fn(usize) -> f64, wave: bool) -> RgbaImage {
    let under = |pixel: u32, pixels: u32, cells: usize| {
        let edge = |pixel: u32| (u64::from(pixel) * cells as u64 / u64::from(pixels)) as usize;
        edge(pixel)..edge(pixel + 1).max(edge(pixel) + 1)
    };
    RgbaImage::from_fn(WIDTH, HEIGHT, |x, y| {
        let cells = under(HEIGHT - 1 - y, HEIGHT, rows)
            .flat_map(|row| under(x, WIDTH, columns).map(move |column| row * columns + column));
        let strongest = cells.map(&shade).fold(0.0, f64::max);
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
