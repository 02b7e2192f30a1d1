//! The colour bar on a plot's right.

use super::raster::{Colour, Raster, distance};

pub struct ColourBar {
    pub left: usize,
    /// From the bottom, which is the lowest count.
    pub colours: Vec<Colour>,
}

/// The longest smooth gradient that runs down a few columns right of `from`.
pub fn find(raster: &Raster, from: usize, page: Colour) -> Option<ColourBar> {
    let gradient = |x: usize| {
        let mut best = 0..0;
        let mut start = 0;
        for y in 1..raster.height {
            let here = raster.at(x, y);
            let smooth = distance(here, raster.at(x, y - 1)) <= 24
                && distance(raster.at(x - 1, y), raster.at(x + 1, y)) <= 24;
            let on_page = y + 8 >= raster.height || (y..y + 8).all(|y| raster.at(x, y) == page);
            if !smooth || on_page {
                best = if y - start > best.len() { start..y } else { best };
                start = y;
            }
        }
        let colours: Vec<_> = best.clone().rev().map(|y| raster.at(x, y)).collect();
        let quarters = || colours.chunks_exact((colours.len() / 4).max(1));
        let changes = quarters().all(|part| distance(part[0], part[part.len() - 1]) >= 12);
        let ends_differ = || distance(colours[0], colours[colours.len() - 1]) > 64;
        (5 * best.len() > raster.height && changes && ends_differ()).then_some((x, colours))
    };
    let found: Vec<_> = (from.max(1)..raster.width - 1).step_by(2).filter_map(gradient).collect();
    let colours = found.get(found.len() / 2).filter(|_| 16 * found.len() < raster.width)?.1.clone();
    let left = found[0].0.saturating_sub(2 * raster.line_reach() + 2);
    Some(ColourBar { left, colours })
}
