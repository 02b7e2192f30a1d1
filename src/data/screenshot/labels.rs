//! What is written inside a plot: labels, a legend and tick marks.

use super::raster::{Colour, Hue, Plane, Raster, Rect, chroma, distance, runs, share};
use super::words::{self, Blob};

/// Paints over them, and says whether there were any.
pub fn erase(raster: &mut Raster, background: Colour, noise: u8) -> bool {
    let (contrast, all) = (raster.contrast(background), raster.bounds());
    let blobs = words::blobs(&contrast);
    let mut found = legends(raster, &contrast, noise);
    let pulses = Hue::of(raster.usual_ink(background), background);
    let is_floor = |rect: Rect| 2 * rect.width() > all.right;
    // Rows of dots can look like letters, but text is grey or has a colour of its own.
    let is_text = |blob: &&Blob| {
        let pixels = blob.rect.rows().flat_map(|y| &raster.row(y)[blob.rect.columns()]);
        let colour = pixels.copied().max_by_key(|&colour| distance(colour, background));
        colour.is_some_and(|colour| {
            chroma(colour) < 40 || !Hue::of(colour, background).is_like(pulses)
        })
    };
    for word in
        blobs.iter().filter(|blob| blob.is_word && !is_floor(blob.rect)).filter(is_text).take(64)
    {
        found.push(line_of(word.rect, &blobs));
    }
    let boxed =
        blobs.iter().map(|blob| blob.rect).filter(|&rect| is_grey_text(raster, &contrast, rect));
    if chroma(raster.usual_ink(background)) > 20 {
        found.extend(boxed.take(8).map(|rect| line_of(rect, &blobs).grown(rect.height() / 3, all)));
    }
    let margin = raster.line_reach() + 2;
    found.iter_mut().for_each(|rect| *rect = rect.grown(margin, all));
    found.extend(tick_marks(raster, &contrast));
    found.iter().for_each(|&rect| raster.fill(rect, background));
    !found.is_empty()
}

/// Wide, in strokes and mostly grey, as a legend's text is even where it touches the box.
fn is_grey_text(raster: &Raster, contrast: &Plane<u8>, rect: Rect) -> bool {
    let strokes = |y: &usize| runs(&contrast.row(*y)[rect.columns()], 96, 0).count() >= 5;
    let pixels = rect.rows().flat_map(|y| rect.columns().map(move |x| (x, y)));
    let strong = pixels.filter(|&(x, y)| contrast.at(x, y) > 96);
    (6..raster.height / 5).contains(&rect.height())
        && (3 * rect.height() / 2..raster.width / 2).contains(&rect.width())
        && rect.rows().filter(strokes).count() >= 4
        && share(strong.map(|(x, y)| chroma(raster.at(x, y)) < 32)) > 0.6
}

/// The word with the signs, the words and the legend's sample beside it.
fn line_of(word: Rect, blobs: &[Blob]) -> Rect {
    let size = word.height();
    let (top, bottom) = (word.top.saturating_sub(size / 2), word.bottom + size / 2);
    let beside = |rect: &Rect| {
        rect.top >= top
            && rect.bottom <= bottom
            && rect.width() < 6 * size
            && rect.right + 5 * size > word.left
            && rect.left < word.right + 2 * size
    };
    blobs.iter().map(|blob| blob.rect).filter(beside).fold(word, Rect::union)
}

/// Small boxes, filled or not, with one grey along all their sides and text inside.
fn legends(raster: &Raster, contrast: &Plane<u8>, noise: u8) -> Vec<Rect> {
    let (width, height, corner) = (raster.width, raster.height, 2 * raster.line_reach());
    let threshold = 6 + noise;
    let is_plain = |colours: &mut dyn Iterator<Item = Colour>, edge: Colour| {
        share(colours.map(|colour| distance(colour, edge) < 24)) > 0.8
    };
    let mut edges = Vec::new();
    for y in 0..height {
        for run in runs(contrast.row(y), threshold, 0)
            .filter(|run| (32.max(width / 24)..width * 2 / 3).contains(&run.len()))
        {
            let edge = raster.at(run.start + run.len() / 2, y);
            if chroma(edge) < 64
                && edges.len() < 1024
                && is_plain(&mut raster.row(y)[run.clone()].iter().copied(), edge)
            {
                edges.push(Rect { left: run.start, top: y, right: run.end, bottom: y + 1 });
            }
        }
    }
    let is_side = |x: usize, rect: Rect| {
        let columns = x.saturating_sub(corner)..(x + corner).min(width);
        let rows = rect.top + corner..rect.bottom - corner;
        columns
            .into_iter()
            .any(|x| share(rows.clone().map(|y| contrast.at(x, y) > threshold)) > 0.9)
    };
    let stands_free = |rect: Rect| {
        let rows =
            [rect.top.checked_sub(corner), Some(rect.bottom + corner).filter(|&y| y < height)];
        let outside = rows.into_iter().flatten().flat_map(|y| &contrast.row(y)[rect.columns()]);
        share(outside.map(|&value| value > 32)) < 0.25
    };
    let has_text = |rect: Rect| {
        let strokes = |y| {
            raster.row(y)[rect.columns()]
                .windows(2)
                .filter(|pair| distance(pair[0], pair[1]) > 48)
                .count()
        };
        let is_blank = |y| strokes(y) <= 6;
        let inner = rect.top + 2..rect.bottom - 2;
        inner.clone().filter(|&y| strokes(y) >= 10).count() >= 4
            && share(inner.map(is_blank)) > 0.25
    };
    let mut found = Vec::<Rect>::new();
    for (at, &top) in edges.iter().enumerate() {
        let is_below = |other: &&Rect| {
            (2 * corner + 6..height / 3).contains(&(other.top - top.top))
                && other.left.abs_diff(top.left) <= 2 * corner
                && other.right.abs_diff(top.right) <= 2 * corner
        };
        if !found.iter().any(|legend| legend.overlaps(top)) {
            let mut boxes =
                edges[at..].iter().rev().filter(is_below).take(4).map(|&bottom| top.union(bottom));
            found.extend(boxes.find(|&rect| {
                is_side(rect.left, rect)
                    && is_side(rect.right, rect)
                    && stands_free(rect)
                    && has_text(rect)
            }));
        }
    }
    found
}

/// Marks of one length and a grey colour that point inwards from a side.
fn tick_marks(raster: &Raster, contrast: &Plane<u8>) -> Vec<Rect> {
    let (width, height, reach) = (raster.width, raster.height, raster.line_reach());
    let mut marks = Vec::new();
    for (upright, far) in [(true, false), (true, true), (false, false), (false, true)] {
        let (length, depth) = if upright { (width, height) } else { (height, width) };
        let place = |along: usize, inwards: usize| {
            let inwards = if far { depth - 1 - inwards } else { inwards };
            if upright { (along, inwards) } else { (inwards, along) }
        };
        let is_mark = |(x, y)| contrast.at(x, y) > 48 && chroma(raster.at(x, y)) < 32;
        let reached = |along| {
            (0..(depth / 16).min(255)).take_while(|&step| is_mark(place(along, step))).count() as u8
        };
        let depths: Vec<u8> = (0..length).map(reached).collect();
        let thin: Vec<_> = runs(&depths, 1, 0).filter(|run| run.len() <= reach).collect();
        let deep =
            |run: &std::ops::Range<usize>| depths[run.clone()].iter().copied().max().unwrap_or(0);
        let Some(usual) = thin.get(thin.len() / 2).map(deep) else { continue };
        if thin.len() < 3
            || 8 * reach * thin.len() > length
            || thin.iter().any(|run| deep(run) > 2 * usual + 1)
        {
            continue;
        }
        marks.extend(thin.iter().map(|run| {
            let (a, b) = (place(run.start, 0), place(run.end - 1, usize::from(deep(run)) - 1));
            let rect = Rect {
                left: a.0.min(b.0),
                top: a.1.min(b.1),
                right: a.0.max(b.0) + 1,
                bottom: a.1.max(b.1) + 1,
            };
            rect.grown(1, raster.bounds())
        }));
    }
    marks
}
