//! A pattern as a picture shows it: in dots of any size, and with ink that follows the counts
//! only roughly.

use super::sampling::Sampling;
use crate::data::{Pattern, Picture};
use crate::kernels::Random;

/// How a count becomes ink.
#[derive(Clone, Copy)]
enum Shading {
    /// One colour, as in a scatter plot.
    Flat,
    Logarithmic,
    /// In proportion, up to this count.
    Linear(f32),
    /// A rainbow map, whose contrast with the background rises and falls.
    Rainbow(f32),
}

/// The pattern, drawn in a random style.
pub fn picture(pattern: &Pattern, random: &mut Random) -> Picture {
    let most =
        pattern.counts.iter().fold(1.0, |most, &count| if count > most { count } else { most });
    let shadings = [
        (0.2, Shading::Flat),
        (0.4, Shading::Logarithmic),
        (0.3, Shading::Linear(random.log_between(4.0, most.max(5.0)))),
        (0.1, Shading::Rainbow(random.between(1.0, 4.0))),
    ];
    let (shading, faintest) = (random.weighted(&shadings), random.between(30.0, 150.0));
    let shade = |count: f32| {
        let share = match shading {
            Shading::Flat => 1.0,
            Shading::Logarithmic => count.ln() / (most + 1.0).ln(),
            Shading::Linear(full) => ((count - 1.0) / full).min(1.0),
            Shading::Rainbow(turns) => (turns * count.ln()).cos().abs(),
        };
        faintest + (255.0 - faintest) * share
    };

    let [height, width] = [pattern.rows, pattern.phases]
        .map(|cells| random.between(cells.clamp(100, 180) as f32, 230.0) as usize);
    let sizes = [(0.45, 0.0), (0.4, random.log_between(0.3, 3.0)), (0.15, -2.0 * random.unit())];
    let (size, smooth) = (random.weighted(&sizes), random.chance(0.6));
    let dots = |cells, pixels| dots(cells, pixels, size, smooth);
    let (rows, columns) = (dots(pattern.rows, height), dots(pattern.phases, width));
    let (mut ink, mut line) = (vec![0.0f32; height * width], vec![0.0; width]);
    let flat = matches!(shading, Shading::Flat);
    for (counts, row) in pattern.counts.chunks(pattern.phases).zip(&rows) {
        line.fill(0.0);
        let mut inked = false;
        for (&count, column) in counts.iter().zip(&columns).filter(|(count, _)| **count > 0.0) {
            let shade = shade(count);
            column.iter().for_each(|&(x, cover)| line[x] += shade * cover);
            inked = true;
        }
        for &(y, cover) in row.iter().filter(|_| inked) {
            ink[y * width..].iter_mut().zip(&line).for_each(|(ink, shade)| *ink += shade * cover);
        }
    }
    // Dots that are larger than their cells overlap, and no ink may be lost to the limit of a byte.
    let overlap = |cells, pixels| 1.0 + size.max(0.0) * cells as f32 / pixels as f32;
    let scale = 1.0 / overlap(pattern.rows, height) / overlap(pattern.phases, width);
    let (scale, faint) = (if flat { 1.0 } else { scale }, random.log_between(1.0, 24.0));
    let byte = |ink: &f32| if *ink < faint { 0 } else { (ink * scale) as u8 };
    let mut ink: Vec<_> = ink.iter().map(byte).collect();
    if random.chance(0.1) {
        leave_traces(&mut ink, width, random);
    }
    Picture::from_ink(width, height, ink)
}

/// For each cell along an axis: the pixels under its dot, and how much it covers of each. A dot is
/// `size` pixels larger than its cell.
fn dots(cells: usize, pixels: usize, size: f32, smooth: bool) -> Vec<Vec<(usize, f32)>> {
    let size = size.max((1.0 - pixels as f32 / cells as f32).min(0.0));
    let dot = |cell: usize| {
        let edge = |at: usize| (at * pixels) as f32 / cells as f32;
        let (mut from, mut to) = (edge(cell) - size / 2.0, edge(cell + 1) + size / 2.0);
        if !smooth {
            from = from.round();
            to = to.round().max(from + 1.0);
        }
        let cover = |pixel: usize| (pixel, to.min(pixel as f32 + 1.0) - from.max(pixel as f32));
        (from as usize..pixels.min(to.ceil() as usize)).map(cover).collect()
    };
    (0..cells).map(dot).collect()
}

/// What cleaning a screenshot may leave of its reference sine and its grid, or rub out with them.
fn leave_traces(ink: &mut [u8], width: usize, random: &mut Random) {
    let height = ink.len() / width;
    let (shade, kept) = match random.chance(0.3) {
        true => (0, 1.0),
        false => (random.between(30.0, 255.0) as u8, random.log_between(0.03, 1.0)),
    };
    let mut pixels = Vec::new();
    if random.chance(0.5) {
        let (middle, swing) = (random.between(0.4, 0.55), random.between(0.2, 0.45));
        let start = random.between(0.0, 360.0);
        pixels.extend((0..2 * width).map(|half| {
            let voltage = (start + 180.0 * half as f32 / width as f32).to_radians().sin();
            (half / 2, (((middle + swing * voltage) * height as f32) as usize).min(height - 1))
        }));
    } else {
        let [columns, rows] = [1 + random.below(8), 1 + random.below(6)];
        let upright = itertools::iproduct!((0..columns).map(|at| at * width / columns), 0..height);
        let level = itertools::iproduct!(0..width, (0..rows).map(|at| at * height / rows));
        pixels.extend(upright.chain(level));
    }
    for (x, y) in pixels.into_iter().filter(|_| random.chance(kept)) {
        ink[y * width + x] = shade;
    }
}
