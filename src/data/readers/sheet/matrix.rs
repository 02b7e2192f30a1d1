//! A sheet's matrix, without the numbers that only label its rows and columns.

use std::ops::Range;

use itertools::Itertools;

use super::cells::{Row, Sheet, is_number};
use super::headings;
use crate::data::error::{ParseError, ParseResult};
use crate::data::readers::labels::{Axis, Labels, unit_in};
use crate::data::readers::table::Table;
use crate::data::readers::{layout, pulse_list, waveform};
use crate::data::{ReadOptions, Reading};

/// Rows of numeric labels above a table, or columns of them beside it.
const MOST_LABELS: usize = 3;

impl Sheet {
    pub(super) fn matrix(
        mut self,
        body: Range<usize>,
        columns: Range<usize>,
        options: &ReadOptions,
    ) -> ParseResult<Vec<Reading>> {
        // If row after row lines up, the measurements themselves do.
        fn labels<T>(found: impl Iterator<Item = Option<T>>) -> Vec<T> {
            let labels: Vec<_> = found.take(MOST_LABELS + 1).map_while(|label| label).collect();
            if labels.len() > MOST_LABELS { Vec::new() } else { labels }
        }
        let candidates = &self.rows[body.start..body.end - 1];
        let headers = labels(candidates.iter().map(|row| self.header(row)));
        let body = body.start + headers.len()..body.end;
        let rows = &self.rows[body.clone()];
        self.check(rows, &columns, columns.clone())?;
        let index = |at: usize| Axis::of(rows.iter().map(|row| self.cells(row)[at]));
        let indices = labels((columns.start..columns.end - 1).map(index));
        let data = columns.start + indices.len()..columns.end;
        if let Some(&(_, len)) = headers.last().filter(|(_, len)| *len < data.len()) {
            let cause = format!("its header has {len} labels for {} columns", data.len());
            return Err(ParseError::new(
                cause,
                "remove any column that is neither a measurement nor an index",
            ));
        }

        if data.len() < 8
            && indices
                .last()
                .is_some_and(|index| index.even && index.step.fract() != 0.0 && rows.len() > 512)
        {
            return Err(waveform::refusal(
                "its first column steps evenly, as the times of samples do",
            ));
        }
        let above: Vec<_> =
            self.rows[..body.start].iter().rev().take(256).map(|row| self.texts_of(row)).collect();
        // The names over the columns, perhaps with a row of units between.
        let is_heading = |names: &&Vec<&str>| {
            data.len() >= 8
                && names.len() == rows[0].cells.len()
                && !names[data.clone()].contains(&"")
        };
        let headings: Vec<_> =
            above.iter().take(2).filter(is_heading).map(|names| &names[data.clone()]).collect();
        headings.iter().try_for_each(|names| headings::check(names, data.start, options))?;
        let mut labels =
            Labels::new(headers.last().map(|header| header.0), indices.last().copied());
        let titles = || above.iter().rev().flatten().copied();
        let of_amplitudes = titles().filter(|title| pulse_list::names_amplitudes(title));
        labels.unit = unit_in(headings.iter().map(|names| names[0]).chain(of_amplitudes));
        labels.mentioned_unit = unit_in(titles());
        let texts = self.cells(&rows[0]).iter().positions(|&cell| self.text(cell).is_some());
        labels.notes.extend(texts.map(|at| format!("the text in column {} is not read", at + 1)));
        let (noun, first, last) = (self.noun, rows[0].line, rows[rows.len() - 1].line);
        labels.notes.push(format!(
            "{noun}s {first} to {last}, columns {} to {}",
            data.start + 1,
            data.end
        ));

        let mut cells = std::mem::take(&mut self.cells);
        for (at, row) in rows.iter().enumerate() {
            let from = row.cells.start + data.start;
            cells.copy_within(from..from + data.len(), at * data.len());
        }
        let place = |row: usize, column| self.place(&rows[row], data.start + column);
        layout::read(
            Table::of(&cells[..rows.len() * data.len()], data.len(), &place),
            labels,
            options,
        )
    }

    /// A header's numbers, without a corner that is not one of them.
    fn header(&self, row: &Row) -> Option<(Axis, usize)> {
        let numbers = &self.cells(row)[row.cells.len() - row.numbers..];
        let of = |numbers: &[f64]| Some((Axis::of(numbers.iter().copied())?, numbers.len()));
        let whole = numbers.len() >= 8 && numbers.iter().all(|&cell| is_number(cell));
        whole
            .then(|| [of(numbers), of(&numbers[1..])])?
            .into_iter()
            .flatten()
            .min_by_key(|(axis, _)| !axis.even)
    }
}
