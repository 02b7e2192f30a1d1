//! The one encoding of sequences, patterns, pulse lists and pictures.
//!
//! A picture's ink rises with the count in some unknown way, and a count grows with the length of
//! the recording. What they share is which cells are occupied, and which are fuller than which. So
//! each occupied cell counts by its rank among them.

use std::borrow::Cow;
use std::ops::Range;

use crate::data::Recording;
use crate::kernels::LEVELS;

/// Finer grids are pooled to at most so many cells a side, so that a lone pulse never fades out.
const FINEST: usize = 256;
/// The value of a region where every cell is occupied, but none is fuller than any other.
const LEAST: f32 = 0.55;
/// The share of the occupied cells that may lie below the axis, and the share above its span.
const OUTLIERS: f32 = 0.005;
/// The least part of the amplitude range that is stretched over the axis.
const NARROWEST: f32 = 1.0 / 16.0;
/// The share of the axis that a recording at full scale takes, so that its outliers have room.
const HEADROOM: f32 = 0.95;
/// The most rows by which the levels of a coarse converter lie apart.
const WIDEST_STEP: usize = 8;

/// Cells by amplitude and phase, the lowest amplitude first. 0 is empty, and more is fuller.
struct Grid {
    cells: Vec<u16>,
    columns: usize,
    /// The part of the amplitude range, 0 to 1, that the rows divide evenly.
    span: [f32; 2],
}

/// `height` rows of amplitude, the lowest first, by `width` columns of phase. Values are 0 to 1.
pub fn ranks(recording: &Recording, height: usize, width: usize) -> Vec<f32> {
    let grid = Grid::of(recording);
    let mut encoded = vec![0.0; height * width];
    let filled = |cells: &[u16]| cells.iter().map(|&cell| u16::from(cell > 0)).sum::<u16>().into();
    let occupied: Vec<usize> = grid.rows().map(filled).collect();
    let rows: Vec<_> = (0..occupied.len()).filter(|&row| occupied[row] > 0).collect();
    if rows.is_empty() {
        return encoded;
    }
    let (weights, axis) = (grid.weights(&rows), Axis::over(&grid, &occupied));

    let mut by_column = vec![0.0; height * grid.columns];
    let mut line = vec![0.0; grid.columns];
    for Range { start, end } in thickened(&rows) {
        line.iter_mut().zip(grid.row(start)).for_each(|(weight, &cell)| *weight = weights(cell));
        let [from, to] = [start, end].map(|edge| axis.place(grid.edge(edge)) * height as f32);
        // What lies beyond an end of the axis is drawn at that end.
        let length = (to - from).min(height as f32);
        let from = from.clamp(0.0, height as f32 - length);
        for (row, share) in covered(from, from + length, height) {
            let sums = by_column[row * grid.columns..].iter_mut();
            sums.zip(&line).for_each(|(sum, weight)| *sum += share * weight);
        }
    }

    let wide = grid.columns as f32 / width as f32;
    let under =
        |column: usize| covered(column as f32 * wide, (column + 1) as f32 * wide, grid.columns);
    let columns: Vec<Vec<_>> = (0..width).map(|column| under(column).collect()).collect();
    for (values, sums) in encoded.chunks_mut(width).zip(by_column.chunks(grid.columns)) {
        if sums.iter().sum::<f32>() == 0.0 {
            continue;
        }
        for (value, under) in values.iter_mut().zip(&columns) {
            *value = under.iter().map(|&(at, share)| share * sums[at]).sum();
        }
    }
    for value in &mut encoded {
        // The power of 3/8 lifts a lone pulse, which covers little of its region.
        let fourth_root = (*value / wide).clamp(0.0, 1.0).sqrt().sqrt();
        *value = fourth_root * fourth_root.sqrt();
    }
    encoded
}

/// The whole cells that `from..to` touches, with the length that it has in each.
fn covered(from: f32, to: f32, cells: usize) -> impl Iterator<Item = (usize, f32)> {
    let length = move |at: usize| to.min(at as f32 + 1.0) - from.max(at as f32);
    (from as usize..cells.min(to.ceil() as usize)).map(move |at| (at, length(at)))
}

/// Each occupied row, with the empty ones above it that it stands for. Amplitudes from a coarse
/// converter, or ones that were amplified afterwards, fill only every few levels.
fn thickened(rows: &[usize]) -> impl Iterator<Item = Range<usize>> {
    let mut gaps: Vec<_> = rows.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    let step = gaps.get(gaps.len() / 4).map_or(1, |&gap| if gap > WIDEST_STEP { 1 } else { gap });
    rows.iter().enumerate().map(move |(at, &row)| match rows.get(at + 1) {
        Some(&next) if step > 1 && next - row <= step + 1 => row..next,
        _ => row..row + step,
    })
}

impl Grid {
    fn of(recording: &Recording) -> Self {
        let pattern = match recording {
            Recording::Picture(picture) => {
                let (ink, columns) = pooled(picture.ink(), picture.width(), u8::max);
                let cells = ink.iter().map(|&ink| u16::from(ink)).collect();
                return Self { cells, columns, span: [0.0, 1.0] };
            }
            Recording::Pattern(pattern) => Cow::Borrowed(pattern),
            _ => Cow::Owned(recording.by_level().expect("only a picture has no counts")),
        };
        // Level 0 is no pulse.
        let is_pulse = |row: &usize| pattern.levels_of(*row)[1] > 1.0;
        let first = (0..pattern.rows).find(is_pulse).unwrap_or(0);
        let (counts, columns) =
            pooled(&pattern.counts[first * pattern.phases..], pattern.phases, |a, b| a + b);
        // The upper half of a positive float keeps its order, and whole numbers up to 256 apart.
        let cells = counts.iter().map(|count| (count.max(0.0).to_bits() >> 16) as u16).collect();
        let span = [pattern.levels_of(first)[0] / LEVELS as f64, pattern.span[1]];
        Self { cells, columns, span: span.map(|end| end as f32) }
    }

    fn rows(&self) -> impl Iterator<Item = &[u16]> {
        self.cells.chunks(self.columns)
    }

    fn row(&self, row: usize) -> &[u16] {
        &self.cells[row * self.columns..][..self.columns]
    }

    /// The amplitude, 0 to 1, at which a row starts.
    fn edge(&self, row: usize) -> f32 {
        let [low, high] = self.span;
        low + (high - low) * (row * self.columns) as f32 / self.cells.len() as f32
    }

    /// What a cell counts for, by the share of the occupied ones that are less full.
    fn weights(&self, occupied_rows: &[usize]) -> impl Fn(u16) -> f32 + use<> {
        let below_least = self.cells.iter().map(|cell| cell.wrapping_sub(1)).min().unwrap_or(0);
        let place = move |cell: u16| usize::from(cell.saturating_sub(below_least));
        let mut table = vec![0u32; place(self.cells.iter().copied().fold(0, u16::max)) + 1];
        for &row in occupied_rows {
            self.row(row).iter().for_each(|&cell| table[place(cell)] += 1);
        }
        table[0] = 0;
        let (all, mut less) = (table.iter().sum::<u32>() as f32, 0);
        let weight = |&alike: &u32| {
            let rank = less as f32 / all;
            less += alike;
            if alike == 0 { 0.0 } else { (LEAST + (1.0 - LEAST) * rank).powf(8.0 / 3.0) }
        };
        let weights: Vec<_> = table.iter().map(weight).collect();
        move |cell| weights[place(cell)]
    }
}

/// The cells, merged to at most [`FINEST`] a side, and the length of their rows.
fn pooled<T: Copy + Default>(
    cells: &[T],
    columns: usize,
    merge: impl Fn(T, T) -> T,
) -> (Cow<'_, [T]>, usize) {
    let rows = cells.len() / columns;
    let [height, width] = [rows, columns].map(|side| side.div_ceil(side.div_ceil(FINEST)));
    if [height, width] == [rows, columns] {
        return (cells.into(), columns);
    }
    let mut pooled = vec![T::default(); height * width];
    let places: Vec<_> = (0..columns).map(|column| column * width / columns).collect();
    for (row, line) in cells.chunks(columns).enumerate() {
        let merged = &mut pooled[row * height / rows * width..][..width];
        line.iter().zip(&places).for_each(|(&cell, &at)| merged[at] = merge(merged[at], cell));
    }
    (pooled.into(), width)
}

/// The amplitude axis. It starts at the noise floor, and a recording that fills little of the
/// instrument's range is stretched, but only part of the way: how large the pulses are still shows.
struct Axis {
    bottom: f32,
    span: f32,
}

impl Axis {
    /// `occupied` has the number of occupied cells in each row.
    fn over(grid: &Grid, occupied: &[usize]) -> Self {
        let outliers = (OUTLIERS * occupied.iter().sum::<usize>() as f32) as usize;
        let past_outliers = || {
            let mut passed = 0;
            move |&cells: &usize| {
                passed += cells;
                passed > outliers
            }
        };
        let top = grid.edge(occupied.iter().rposition(past_outliers()).unwrap_or(0) + 1);
        let lowest = grid.edge(occupied.iter().position(past_outliers()).unwrap_or(0));
        // With no floor, the gap beneath a band of large pulses must stay.
        let bottom = lowest.min(top / 2.0);
        Self { bottom, span: (top - bottom).max(NARROWEST) }
    }

    /// From 0 at the bottom to about 1. Small pulses, which are the most, get more of the axis.
    fn place(&self, amplitude: f32) -> f32 {
        let share = (amplitude - self.bottom) / self.span;
        share.abs().powf(2.0 / 3.0).copysign(share) * self.span.powf(0.25) * HEADROOM
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::simulator::{Defect, Scene};
    use crate::data::{Pattern, Picture, Sequence};
    use crate::kernels::Random;

    fn sequence() -> Sequence {
        let mut sequence = Scene::at_site(0, &[Defect::Void], &mut Random::new(1)).sequence();
        sequence.levels.truncate(400 * sequence.phases);
        Sequence { cycles: 400, ..sequence }
    }

    fn encoded(recording: Recording) -> Vec<f32> {
        ranks(&recording, 64, 64)
    }

    fn picture(side: usize, ink: impl Fn(usize, usize) -> u8) -> Recording {
        let ink = (0..side * side).map(|at| ink(at / side, at % side)).collect();
        Recording::Picture(Picture::from_ink(side, side, ink))
    }

    #[test]
    fn the_form_and_the_length_change_nothing() {
        let once = sequence();
        let twice = Sequence { cycles: 800, levels: once.levels.repeat(2), ..once };
        let pattern = Recording::Sequence(once.clone()).by_level().unwrap();
        let of_unknown_length = Pattern { cycles: 3600, ..pattern };
        let expected = encoded(Recording::Sequence(once));
        assert_eq!(encoded(Recording::Sequence(twice)), expected);
        assert_eq!(encoded(Recording::Pattern(of_unknown_length)), expected);
    }

    #[test]
    fn a_picture_in_any_rising_ink_is_its_pattern() {
        let pattern = Recording::Sequence(sequence()).by_level().unwrap();
        let counts: Vec<_> = pattern.counts.iter().map(|count| count.min(15.0)).collect();
        let drawn = |ink: fn(f32) -> f32| {
            let ink = counts.iter().map(|&count| if count > 0.0 { ink(count) as u8 } else { 0 });
            encoded(Recording::Picture(Picture::from_ink(128, 256, ink.collect())))
        };
        let expected = encoded(Recording::Pattern(Pattern { counts: counts.clone(), ..pattern }));
        for ink in [|count: f32| count * count, |count: f32| 100.0 + 50.0 * count.ln()] {
            approx::assert_abs_diff_eq!(drawn(ink)[..], expected[..], epsilon = 0.01);
        }
    }

    #[test]
    fn a_lone_pulse_shows_beside_a_crowded_floor_at_any_resolution() {
        for side in [64, 256, 1500] {
            let values = encoded(picture(side, |row, column| match row < side / 16 {
                true => 255 - (200 * row * 16 / side) as u8,
                false => u8::from((row, column) == (side / 2, side / 2)),
            }));
            let lone = values[48 * 64..].iter().copied().fold(0.0, f32::max);
            assert!(lone > 0.15, "{lone} at {side}");
            assert!(values[64] > values[20 * 64] + 0.1 && values[20 * 64] > 0.5, "{side}");
        }
    }

    #[test]
    fn the_axis_starts_at_the_floor_but_keeps_the_gap_under_a_lone_band() {
        let humps = |floor: usize| {
            picture(200, move |row, column| {
                u8::from((floor..floor + column / 2 + 1).contains(&row))
            })
        };
        approx::assert_abs_diff_eq!(encoded(humps(0))[..], encoded(humps(40))[..], epsilon = 0.02);
        let band = encoded(picture(200, |row, _| u8::from((170..174).contains(&row))));
        assert!(band[..40 * 64].iter().all(|&value| value == 0.0) && band.iter().any(|&v| v > 0.4));
    }

    #[test]
    fn levels_that_lie_apart_leave_no_stripes() {
        let striped = encoded(picture(256, |row, _| u8::from(row < 60 && row % 3 == 0)));
        approx::assert_abs_diff_eq!(striped[..38 * 64], [LEAST; 38 * 64][..], epsilon = 1e-3);
    }

    #[test]
    fn the_emptiest_recordings_are_encoded() {
        assert_eq!(encoded(picture(8, |_, _| 0)), [0.0; 64 * 64]);
        for (counts, span) in [(vec![3.0], [0.0, 1.0]), (vec![1e30, 1e-30], [0.0, 0.001])] {
            let pattern = Pattern { rows: counts.len(), phases: 1, counts, cycles: 1, span };
            let values = encoded(Recording::Pattern(pattern));
            assert!(values.iter().all(|value| (0.0..=1.0).contains(value)));
        }
    }
}
