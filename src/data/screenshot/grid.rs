//! Grid lines, solid or dashed, and what they covered.

use super::raster::{Colour, Plane, Raster, chroma, distance};

/// A thin line from one side of the plot to the other.
#[derive(Clone, Copy)]
struct Line {
    at: usize,
    colour: Colour,
    solid: bool,
    /// Pulses hide most of it.
    hidden: bool,
    /// It is drawn right from the top, or from the left.
    from_start: bool,
}

/// Paints over the grid, and says whether there was one. Where the picture `has_axes`, less
/// evidence is asked for.
pub fn erase(raster: &mut Raster, background: Colour, noise: u8, has_axes: bool) -> bool {
    let contrast = raster.contrast(background);
    let mut upright = lines(raster, &contrast, noise, true);
    let is_grey = |line: &Line| chroma(line.colour) < chroma(background).saturating_add(24);
    upright.retain(|line| {
        (has_axes || !line.hidden) && (is_grey(line) || line.solid) && (has_axes || line.from_start)
    });
    let alike = |a: &Line, b: &Line| {
        let tint =
            |line: &Line| line.colour.map(|value| i32::from(value) - i32::from(line.colour[1]));
        let contrast = distance(a.colour, background).max(distance(b.colour, background));
        (0..3).all(|channel| {
            (tint(a)[channel] - tint(b)[channel]).abs()
                <= 4 + i32::from(noise + chroma(background) / 4)
        }) && distance(a.colour, b.colour) <= (contrast / 3 * 2).max(16)
    };
    let plain: Vec<_> = upright.iter().copied().filter(|line| !line.hidden).collect();
    upright.retain(|line| plain.iter().any(|other| alike(line, other)));
    if !has_axes && !are_spread(&upright, raster.width, 2) {
        upright.clear();
    }
    // A noise floor is a level line too, but it has not the grid's colour.
    let level = lines(raster, &contrast, noise, false);
    let is_grid = |line: &&Line| {
        let like: Vec<_> =
            level.iter().copied().filter(|other| !other.hidden && alike(line, other)).collect();
        upright.iter().any(|other| alike(line, other) && (has_axes || !line.hidden))
            || !line.hidden
                && is_grey(line)
                && are_spread(&like, raster.height, if has_axes { 3 } else { 4 })
    };
    let level: Vec<_> = level.iter().filter(is_grid).copied().collect();
    paint(raster, &upright, background, noise, true);
    paint(raster, &level, background, noise, false);
    !upright.is_empty() || !level.is_empty()
}

/// At least `fewest` lines well apart, over a good part of the plot.
fn are_spread(lines: &[Line], side: usize, fewest: usize) -> bool {
    let gaps = lines.windows(2).map(|pair| pair[1].at - pair[0].at).filter(|gap| 24 * gap > side);
    let gaps: Vec<_> = gaps.collect();
    gaps.len() + 1 >= fewest && 10 * gaps.iter().sum::<usize>() >= fewest * side
}

/// What is seen along a short stretch of a row or column.
#[derive(Clone, Copy, Default)]
struct Stretch {
    /// Pixels with background on both sides, and those of them that are drawn.
    clear: u16,
    drawn: u16,
}

fn lines(raster: &Raster, contrast: &Plane<u8>, noise: u8, upright: bool) -> Vec<Line> {
    let (width, height, reach) = (raster.width, raster.height, raster.line_reach());
    let (count, length) = if upright { (width, height) } else { (height, width) };
    let span = (length / 40).max(10);
    let (faintest, faint) = ((noise / 2).max(3), 2 * noise.max(6));
    // Without branches, so that a row is judged many pixels at a time.
    let judge = |value: u8, before: u8, after: u8| {
        let beside = before.max(after);
        let drawn = (value > faintest) & (beside <= value / 3);
        Stretch { clear: u16::from(drawn | (beside <= faint)), drawn: u16::from(drawn) }
    };
    let add = |sum: Stretch, one: Stretch| Stretch {
        clear: sum.clear + one.clear,
        drawn: sum.drawn + one.drawn,
    };
    let parts = length / span;
    let mut seen = vec![Stretch::default(); parts * count];
    let (blank, mut padded) = (vec![0; width], vec![0; width + 2 * reach]);
    for y in 0..height {
        let row = contrast.row(y);
        if upright && y / span < parts {
            padded[reach..][..width].copy_from_slice(row);
            let sums = seen[y / span * count..].iter_mut().zip(row);
            for ((sum, &value), (&before, &after)) in
                sums.zip(padded.iter().zip(&padded[2 * reach..]))
            {
                *sum = add(*sum, judge(value, before, after));
            }
        } else if !upright {
            let [above, below] = [y.wrapping_sub(reach), y + reach]
                .map(|y| if y < height { contrast.row(y) } else { &blank[..] });
            for part in 0..parts {
                let judged =
                    (part * span..(part + 1) * span).map(|x| judge(row[x], above[x], below[x]));
                seen[part * count + y] = judged.fold(Stretch::default(), add);
            }
        }
    }
    let line = |at: usize| {
        let stretches = || (0..parts).map(|part| seen[part * count + at]);
        let clear = || stretches().filter(|one| 10 * usize::from(one.clear) >= 7 * span);
        let drawn = clear().filter(|one| 5 * one.drawn >= one.clear).count();
        if parts < 4 || drawn < 2 || 5 * drawn < 4 * clear().count() {
            return None;
        }
        let place = |at: usize, along: usize| if upright { (at, along) } else { (along, at) };
        let is_drawn = |&along: &usize| {
            let [value, before, after] = [at, at.wrapping_sub(reach), at + reach].map(|at| {
                let (x, y) = place(at, along);
                if at < count { contrast.at(x, y) } else { 0 }
            });
            judge(value, before, after).drawn > 0
        };
        let mut pixels: Vec<_> =
            (0..length).filter(is_drawn).map(|along| place(at, along)).collect();
        pixels.sort_by_key(|&(x, y)| contrast.at(x, y));
        let (x, y) = pixels[pixels.len() / 2];
        Some(Line {
            at,
            colour: raster.at(x, y),
            solid: clear().all(|one| one.drawn == one.clear) && 2 * drawn > parts,
            hidden: 4 * drawn < parts,
            from_start: stretches().take(2).all(|one| one.drawn > 1),
        })
    };
    (0..count).filter_map(line).collect()
}

/// Each pixel of a line takes the colour beside it, unless a pulse was drawn over the line.
fn paint(raster: &mut Raster, lines: &[Line], background: Colour, noise: u8, upright: bool) {
    let (count, length) =
        if upright { (raster.width, raster.height) } else { (raster.height, raster.width) };
    let margin = 12 + 3 * noise;
    let place = |at: usize, along: usize| if upright { (at, along) } else { (along, at) };
    for band in lines.chunk_by(|a, b| b.at - a.at <= 3) {
        let (start, end) = (band[0].at.saturating_sub(1), (band[band.len() - 1].at + 2).min(count));
        let beside = [start.checked_sub(1), Some(end).filter(|&end| end < count)];
        let tint = band.iter().map(|line| chroma(line.colour)).fold(chroma(background), u8::max);
        for at in start..end {
            let nearer = usize::from(2 * at >= start + end);
            let Some(source) = beside[nearer].or(beside[1 - nearer]) else { continue };
            for along in 0..length {
                let ((x, y), (from_x, from_y)) = (place(at, along), place(source, along));
                let (own, other) = (raster.at(x, y), raster.at(from_x, from_y));
                let is_pulse = chroma(own) > tint.saturating_add(margin)
                    && distance(own, background) > distance(other, background);
                if !is_pulse {
                    raster.set(x, y, other);
                }
            }
        }
    }
}
