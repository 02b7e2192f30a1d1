//! A sheet's matrix, without the numbers that only label its rows and columns.

use std::ops::Range;

use super::cells::{Row, Sheet, is_number};
use crate::data::error::{ParseError, ParseResult};
use crate::data::readers::labels::{Axis, Labels};
use crate::data::readers::layout;
use crate::data::readers::table::Table;
use crate::data::{ReadOptions, Reading};

/// Rows of numeric labels above a table, or columns of them beside it.
const MOST_LABELS: usize = 3;

impl Sheet {
    pub(super) fn matrix(
        mut self,
        body: Range<usize>,
        columns: Range<usize>,
        options: &ReadOptions,
    ) -> ParseResult<Reading> {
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

        let above = self.texts.range(..rows[0].cells.start).map(|(_, text)| text.as_str());
        let mut labels =
            Labels::new(headers.last().map(|header| header.0), indices.last().copied(), above);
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
