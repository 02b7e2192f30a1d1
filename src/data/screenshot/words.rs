//! Text in a picture. It is found by its shape, and not read.

use std::ops::Range;

use super::raster::{Plane, Rect, runs, share};

/// Text is drawn at least this strongly.
const STRONG: u8 = 72;
const LOWEST_LETTER: usize = 5;

/// Strong ink that hangs together, with the letters of a word joined.
#[derive(Clone, Copy, Debug)]
pub struct Blob {
    pub rect: Rect,
    /// As small as a word, and drawn in strokes.
    pub may_be_text: bool,
    /// Also has letters side by side on one baseline, with space around them.
    pub is_word: bool,
}

pub fn blobs(contrast: &Plane<u8>) -> Vec<Blob> {
    blobs_across(contrast, ((contrast.width + contrast.height) / 220).max(4))
}

/// The words whose letters nearly touch.
pub fn count_closely(contrast: &Plane<u8>) -> usize {
    let blobs = blobs_across(contrast, 2);
    blobs
        .iter()
        .filter(|blob| {
            blob.may_be_text && blob.rect.height() > 6 && has_letters(contrast, blob.rect)
        })
        .count()
}

fn blobs_across(contrast: &Plane<u8>, gap: usize) -> Vec<Blob> {
    let tallest = (contrast.height / 14).max(16);
    let describe = |rect: Rect| {
        let may_be_text = (LOWEST_LETTER..=tallest).contains(&rect.height())
            && has_strokes(&contrast.cropped(rect));
        let is_word = may_be_text && has_letters(contrast, rect) && is_apart(contrast, rect);
        Blob { rect, may_be_text, is_word }
    };
    connected(contrast, gap).into_iter().map(describe).collect()
}

/// The bounds of each connected set of runs.
fn connected(contrast: &Plane<u8>, gap: usize) -> Vec<Rect> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let (mut parents, mut bounds) = (Vec::new(), Vec::<Rect>::new());
    let mut above = Vec::<(Range<usize>, usize)>::new();
    for y in 0..contrast.height {
        let (mut here, mut first) = (Vec::new(), 0);
        for run in runs(contrast.row(y), STRONG, gap) {
            let own = parents.len();
            parents.push(own);
            bounds.push(Rect { left: run.start, top: y, right: run.end, bottom: y + 1 });
            first += above[first..].iter().take_while(|(other, _)| other.end < run.start).count();
            for (_, other) in above[first..].iter().take_while(|(other, _)| other.start <= run.end)
            {
                let other = root(&mut parents, *other);
                (parents[other], bounds[own]) = (own, bounds[own].union(bounds[other]));
            }
            here.push((run, own));
        }
        above = here;
    }
    (0..parents.len()).filter(|&at| parents[at] == at).map(|at| bounds[at]).collect()
}

/// Several rows cross two strokes, as they do in no dot and no bar.
fn has_strokes(ink: &Plane<u8>) -> bool {
    let crossing = (0..ink.height).filter(|&y| runs(ink.row(y), STRONG, 0).nth(1).is_some());
    3 * crossing.count() >= ink.height && share(ink.values.iter().map(|&v| v > STRONG)) < 0.8
}

fn has_letters(contrast: &Plane<u8>, rect: Rect) -> bool {
    let strongest = |x| rect.rows().map(|y| contrast.at(x, y)).max().unwrap_or(0);
    let columns: Vec<u8> = rect.columns().map(strongest).collect();
    // Small letters touch, but only with their faint edges.
    let threshold = columns.iter().max().map_or(0, |most| most / 2);
    let letter = |run: Range<usize>| {
        let run = rect.left + run.start..rect.left + run.end;
        let strokes = |y: usize| runs(&contrast.row(y)[run.clone()], threshold, 0).count();
        let top = rect.rows().find(|&y| strokes(y) > 0)?;
        let bottom = rect.rows().rfind(|&y| strokes(y) > 0)?;
        let whole = (top..bottom).all(|y| strokes(y) > 0);
        let tall =
            10 * (bottom + 1 - top) >= 5 * rect.height() && bottom + 1 - top >= LOWEST_LETTER;
        (whole && tall).then(|| (bottom, (top..bottom).filter(|&y| strokes(y) > 1).count() > 1))
    };
    let all: Vec<_> = runs(&columns, threshold, 0).map(letter).collect();
    let letters: Vec<_> = all.iter().flatten().collect();
    let on_baseline =
        |baseline: usize| letters.iter().filter(|l| l.0.abs_diff(baseline) <= 1).count();
    let aligned = letters.iter().map(|letter| on_baseline(letter.0)).max().unwrap_or(0);
    aligned >= 2 && 2 * aligned >= all.len() && letters.iter().any(|letter| letter.1)
}

fn is_apart(contrast: &Plane<u8>, rect: Rect) -> bool {
    let around = rect.grown(rect.height() / 3 + 1, contrast.bounds());
    let rows = around.rows().filter(|y| !rect.rows().contains(y));
    share(rows.flat_map(|y| contrast.row(y)[around.columns()].iter().map(|&v| v > STRONG / 2)))
        < 0.03
}

/// The numbers along the phase axis, from left to right: evenly spaced on one line, with no plot
/// below them.
pub fn tick_labels(blobs: &[Blob], picture: Rect) -> Option<Vec<Rect>> {
    let is_plot = |blob: &&Blob| !blob.may_be_text && blob.rect.width() > picture.width() / 3;
    let plot_end = blobs.iter().filter(is_plot).map(|blob| blob.rect.centre()[1]).max();
    let lowest = plot_end.unwrap_or(0).max(picture.height() * 2 / 3);
    let below: Vec<_> = blobs.iter().filter(|blob| blob.rect.bottom > lowest).collect();
    let row_of = |word: &&Blob| {
        let (top, bottom) = (word.rect.top, word.rect.bottom);
        let aligned =
            |rect: &Rect| rect.top.abs_diff(top) <= 1 && rect.bottom.abs_diff(bottom) <= 1;
        let beside =
            below.iter().filter(|blob| blob.rect.top < bottom && blob.rect.bottom > top + 1);
        let (mut row, others): (Vec<_>, Vec<_>) = beside.map(|blob| blob.rect).partition(aligned);
        row.sort_by_key(|rect| rect.left);
        let span = row.last()?.centre()[0] - row[0].centre()[0];
        let step = span / (row.len() - 1).max(1);
        let even =
            |pair: &[Rect]| (pair[1].centre()[0] - pair[0].centre()[0]).abs_diff(step) <= step / 6;
        let alone = others.iter().filter(|rect| rect.height() > 3).count() <= row.len();
        let words = below.iter().filter(|blob| blob.is_word && aligned(&blob.rect)).count();
        (row.len() >= 3
            && words >= 2
            && 3 * span > picture.width()
            && alone
            && row.windows(2).all(even))
        .then_some(row)
    };
    below
        .iter()
        .copied()
        .filter(|blob| blob.is_word)
        .take(64)
        .filter_map(|word| row_of(&word))
        .max_by_key(Vec::len)
}
