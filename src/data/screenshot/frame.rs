//! Where in a picture the plot is.

use std::ops::Range;

use super::colour_bar;
use super::raster::{Colour, Plane, Raster, Rect, commonest, distance, runs, share};
use super::words::{self, Blob};

/// One plot has fewer labels.
const MOST_WORDS: usize = 30;

pub enum Layout {
    /// Nothing but the plot, as far as can be told.
    Bare,
    /// A plot with axes or labels, and the colours of its colour bar if it has one.
    Plot(Rect, Option<Vec<Colour>>),
    Several(Vec<Rect>),
    /// Much text, and no axes.
    Text,
}

/// `noise` is the contrast that compression alone may give a pixel.
pub fn layout(raster: &Raster, noise: u8) -> Layout {
    let (edge, usual) = (edge_colour(raster), commonest(raster.values.iter().step_by(37).copied()));
    let first = layout_on(raster, edge, noise);
    let is_settled = match first {
        Layout::Plot(plot, _) => {
            distance(raster.background(plot), usual) <= 16 && 2 * plot.area() > raster.values.len()
        }
        Layout::Several(_) => true,
        _ => false,
    };
    if is_settled || distance(edge, usual) <= 16 {
        return first;
    }
    // A window's edge has other colours than the page inside it.
    match (first, layout_on(raster, usual, noise)) {
        (_, several @ Layout::Several(_)) => several,
        (Layout::Text, plot @ Layout::Plot(..)) => plot,
        (first, _) => first,
    }
}

fn layout_on(raster: &Raster, page: Colour, noise: u8) -> Layout {
    let contrast = raster.contrast(page);
    let blobs = words::blobs(&contrast);
    let labels = words::tick_labels(&blobs, raster.bounds());
    let mut frames = frames(raster, &contrast, &blobs, noise.max(3));
    // Lines of a grid make corners too, but the axis runs on past them.
    if let (&[frame], Some(labels)) = (&frames[..], &labels) {
        let reach = frame.grown(2 * labels[0].height(), raster.bounds()).columns();
        let own = labels.iter().filter(|label| reach.contains(&label.centre()[0]));
        let is_beside =
            labels[0].top < frame.bottom + 3 * labels[0].height() || has_labels(&blobs, frame);
        let is_tall = 5 * frame.height() > raster.height;
        frames.truncate(usize::from(is_beside && is_tall && own.count() == labels.len()));
    }
    let bar = |from| colour_bar::find(raster, from, page);
    let words = || blobs.iter().filter(|blob| blob.is_word);
    match (&frames[..], labels) {
        (&[frame], _) => {
            let plot = without_outline(raster, frame, noise);
            // A window may hold a figure, and the figure the plot.
            let is_window =
                !has_labels(&blobs, frame) && 20 * plot.area() < 19 * raster.bounds().area();
            match is_window.then(|| layout(&raster.cropped(plot), noise)) {
                Some(Layout::Plot(inner, bar)) => Layout::Plot(inner.inside(plot), bar),
                Some(Layout::Several(all)) => {
                    Layout::Several(all.into_iter().map(|inner| inner.inside(plot)).collect())
                }
                Some(Layout::Text) => Layout::Text,
                _ => Layout::Plot(plot, bar(frame.right + 2).map(|bar| bar.colours)),
            }
        }
        ([], Some(_)) if words().count() > MOST_WORDS => Layout::Text,
        ([], Some(labels)) => {
            let bar = bar(labels[labels.len() - 1].centre()[0]);
            let end = bar
                .as_ref()
                .map_or(raster.width, |bar| bar.left.saturating_sub(labels[0].height() / 2));
            let plot = between_labels(&contrast, &blobs, &labels, end, 2 * noise);
            Layout::Plot(without_outline(raster, plot, noise), bar.map(|bar| bar.colours))
        }
        // Labels close to a curved or slanted axis are apart only if letters are joined less.
        ([], None) if words().count() >= 5 || words::count_closely(&contrast) >= 5 => Layout::Text,
        ([], None) => Layout::Bare,
        _ => Layout::Several(frames),
    }
}

/// Just inside the edge, where a screenshot may have caught a window's border.
fn edge_colour(raster: &Raster) -> Colour {
    let (width, height) = (raster.width, raster.height);
    let inset = width.min(height) / 100;
    let sides = (0..height).flat_map(|y| [inset, width - 1 - inset].map(|x| raster.at(x, y)));
    commonest(sides.chain(raster.row(inset).iter().copied()))
}

/// Rectangles of similar size, the largest first, that have an axis on the left and one below.
fn frames(raster: &Raster, contrast: &Plane<u8>, blobs: &[Blob], threshold: u8) -> Vec<Rect> {
    let (width, height, reach) = (raster.width, raster.height, raster.line_reach());
    let across = |y: usize, columns: Range<usize>| {
        share(contrast.row(y)[columns].iter().map(|&value| value > threshold))
    };
    let down = |x: usize, rows: Range<usize>| share(rows.map(|y| contrast.at(x, y) > threshold));
    // A white grid cuts a grey panel into pieces, so small gaps are bridged.
    let mut bottoms = Vec::new();
    for y in 0..height.saturating_sub(reach) {
        let long =
            runs(contrast.row(y), threshold, reach + 1).filter(|run| run.len() > 40.max(width / 9));
        let outer =
            long.filter(|run| across(y + 1, run.clone()) <= 0.85 && across(y, run.clone()) > 0.85);
        bottoms.extend(outer.map(|run| (y, run)));
    }
    let slack = width.max(height) / 40 + reach;
    let mut found = Vec::new();
    for (y, run) in bottoms.into_iter().rev().take(256) {
        let corner = |x: usize| {
            let mut top = y + 1;
            while let Some(next) =
                (0..top).rev().take(reach + 2).find(|&y| contrast.at(x, y) > threshold)
            {
                top = next;
            }
            let rows = top..y + 1;
            let outer = rows.len() > 32.max(height / 9)
                && down(x, rows.clone()) > 0.85
                && down(x - 1, rows.clone()) <= 0.85;
            outer.then_some(Rect { left: x, top: rows.start, right: run.end, bottom: y + 1 })
        };
        let Some(mut rect) = (run.start.saturating_sub(reach).max(1)
            ..run.end.min(run.start + slack))
            .find_map(corner)
        else {
            continue;
        };
        let top = rect.rows().take(slack).find(|&y| across(y, rect.columns()) > 0.85);
        let right = rect.columns().rev().take(slack).find(|&x| down(x, rect.rows()) > 0.85);
        (rect.top, rect.right) = (top.unwrap_or(rect.top), right.map_or(rect.right, |x| x + 1));
        // A noise floor and a burst of pulses can make a corner too.
        let is_plot = has_labels(blobs, rect) && has_plain_side(raster, rect)
            || top.and(right).is_some()
                && rect.width() < 3 * rect.height()
                && is_mostly_plain(raster, rect);
        if is_plot && 3 * rect.width() > rect.height() {
            found.push(rect);
        }
    }
    found.sort_by_key(|rect| std::cmp::Reverse(rect.area()));
    let mut apart = Vec::<Rect>::new();
    for rect in found {
        let comparable = apart.first().is_none_or(|largest| 5 * rect.area() > largest.area());
        if comparable && !apart.iter().any(|other| other.overlaps(rect)) {
            apart.push(rect);
        }
    }
    // Alone, a small box is a legend.
    let is_small =
        |rect: &Rect| 10 * rect.area() < raster.bounds().area() && !has_labels(blobs, *rect);
    if apart.len() == 1 && is_small(&apart[0]) { Vec::new() } else { apart }
}

fn has_labels(blobs: &[Blob], plot: Rect) -> bool {
    let is_below = |Blob { rect, .. }: &&Blob| {
        (plot.bottom..plot.bottom + 3 * rect.height()).contains(&rect.top)
            && plot.columns().contains(&rect.centre()[0])
    };
    let below: Vec<_> = blobs.iter().filter(|blob| blob.may_be_text).filter(is_below).collect();
    below.len() >= 2 && below.iter().any(|blob| blob.is_word)
}

/// Its left side has mostly one colour, as the edge of a cluster has not.
fn has_plain_side(raster: &Raster, rect: Rect) -> bool {
    let side = || rect.rows().map(|y| raster.at(rect.left + 1, y));
    let colour = commonest(side());
    share(side().map(|other| distance(other, colour) < 32)) > 0.5
}

fn is_mostly_plain(raster: &Raster, rect: Rect) -> bool {
    let background = raster.background(rect);
    let rows = rect.rows().take(rect.height() / 2).step_by(4);
    let upper = rows.flat_map(|y| &raster.row(y)[rect.columns()]);
    share(upper.map(|&colour| distance(colour, background) <= 16)) > 0.3
}

/// Without the lines drawn along its sides. One along the bottom alone is a noise floor.
pub fn without_outline(raster: &Raster, rect: Rect, noise: u8) -> Rect {
    let (background, most) =
        (raster.background(rect), 2 * raster.line_reach() + 1 + usize::from(noise / 2));
    if rect.width().min(rect.height()) < 8 * most {
        return rect;
    }
    let is_line = |colours: &mut dyn Iterator<Item = Colour>| {
        share(colours.map(|colour| distance(colour, background) > noise)) > 0.9
    };
    let column = |x: usize| is_line(&mut rect.rows().map(|y| raster.at(x, y)));
    let row = |y: usize| is_line(&mut raster.row(y)[rect.columns()].iter().copied());
    // JPEG smears the line's colour a little farther.
    let smear = usize::from(noise > 0 && rect != raster.bounds());
    let thickness = |is_line: &dyn Fn(usize) -> bool| {
        let lines: Vec<u8> = (0..=most).map(|step| u8::from(is_line(step))).collect();
        let outline = runs(&lines, 0, 1).next().filter(|run| run.start < 4 && run.end <= most);
        outline.map_or(0, |run| run.end) + 2 * smear
    };
    let left = thickness(&|step| column(rect.left + step));
    let right = thickness(&|step| column(rect.right - 1 - step));
    let top = thickness(&|step| row(rect.top + step));
    let bottom =
        (0..left - 2 * smear).rfind(|step| row(rect.bottom - 1 - step)).map_or(0, |last| last + 1);
    Rect {
        left: rect.left + left,
        top: rect.top + top,
        right: rect.right - right,
        bottom: rect.bottom - bottom,
    }
}

/// A plot without a frame lies above the labels of its phase axis, and left of `end`.
fn between_labels(
    contrast: &Plane<u8>,
    blobs: &[Blob],
    labels: &[Rect],
    end: usize,
    noise: u8,
) -> Rect {
    let (first, last) = (labels[0], labels[labels.len() - 1]);
    let (size, step) = (first.height(), labels[1].centre()[0] - first.centre()[0]);
    let long = |y| runs(&contrast.row(y)[..end], noise, size).filter(|run| 2 * run.len() > step);
    let spans = (0..first.top).flat_map(long);
    let drawn =
        spans.reduce(|all, run| all.start.min(run.start)..all.end.max(run.end)).unwrap_or(0..0);
    if drawn.len() + 2 * size >= contrast.width && drawn.start < size / 2 {
        // The labels lie inside the plot.
        return contrast.bounds();
    }
    let mut left = first.centre()[0];
    // The label of 0° may be left out.
    if left >= step && drawn.start + step * 3 / 4 + 4 * size < left {
        left -= step;
    }
    let is_inked =
        |x: &usize| (0..first.top).filter(|&y| contrast.at(*x, y) > noise.max(8)).count() > 1;
    let ticked = last.centre()[0].min(end);
    let right = (ticked..end.min(ticked + step)).rfind(is_inked).map_or(ticked, |x| x + 1);
    // Tick marks lie between the labels and the plot.
    let is_plot =
        |y: &usize| share(contrast.row(*y)[left..right].iter().map(|&v| v > noise.max(8))) > 0.25;
    let highest = first.top.saturating_sub(size * 5 / 4);
    let bottom = (highest..first.top.saturating_sub(2)).rfind(is_plot).map_or(highest, |y| y + 1);
    let top_of = |blob: &Blob| match blob.rect {
        rect if rect.left >= right || rect.height() < size / 2 => None,
        rect if rect.left + size < left => Some(rect.top + size / 2),
        rect => (!blob.may_be_text).then_some(rect.top).filter(|_| rect.height() > 3 * size),
    };
    let top = blobs.iter().filter_map(top_of).min().filter(|top| 2 * top < bottom).unwrap_or(0);
    Rect { left, top, right, bottom }
}
