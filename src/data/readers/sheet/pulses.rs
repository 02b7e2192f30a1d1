//! A sheet's pulse list, below the header that names its columns.

use std::ops::Range;

use super::cells::{EMPTY, Row, Sheet, is_number};
use crate::data::error::ParseResult;
use crate::data::readers::pulse_list::{self, Cells, Columns};
use crate::data::{ReadOptions, Reading};

/// A header over more columns than this, with no name that is known, may be a matrix's.
const MOST_UNKNOWN: usize = 7;

impl Sheet {
    /// The pulse lists, if a header or the options say that the sheet holds any.
    pub(super) fn pulses(
        &self,
        body: Range<usize>,
        numeric: &Range<usize>,
        options: &ReadOptions,
    ) -> ParseResult<Option<Vec<Reading>>> {
        let is_header = |at: &usize| {
            self.rows[*at].numbers == 0 && self.names(&self.rows[*at]).len() >= numeric.end
        };
        let is_complete =
            |at: &usize| Columns::named(&self.names(&self.rows[*at]), 0).is_complete();
        // The nearest to the numbers: a title may speak of phase and amplitude too.
        let first_numbers = self.rows.iter().position(|row| row.numbers >= numeric.len().min(2));
        let above = first_numbers.unwrap_or(0).max(body.start);
        let complete = (0..above).rev().take(256).filter(is_header).find(is_complete);
        let header = complete.or_else(|| {
            (above.saturating_sub(2)..above).find(|at| {
                is_header(at) && self.rows[*at].cells.len() == self.rows[above].cells.len()
            })
        });
        let start = header.map_or(body.start, |at| at + 1);
        // A second header row may give the units.
        let units = header.and(self.rows.get(start)).filter(|row| row.numbers == 0);
        let rows =
            self.rows.get(start + usize::from(units.is_some())..body.end).unwrap_or_default();
        let Some(first) = rows.first() else { return Ok(None) };

        let mut names = header.map_or_else(Vec::new, |at| self.names(&self.rows[at]));
        for (name, unit) in
            names.iter_mut().zip(units.map_or_else(Vec::new, |row| self.texts_of(row)))
        {
            let unit = unit.trim_matches(['(', ')', '[', ']']);
            if !unit.is_empty() {
                *name = format!("{name} ({unit})");
            }
        }
        names.resize(names.len().max(first.cells.len()), String::new());
        let margin =
            self.cells(first).iter().take_while(|&&cell| cell == EMPTY).count().min(numeric.start);
        let columns = Columns::named(&names[margin..], margin);
        let could_be = header.is_some()
            && options.kind.is_none()
            && (2..=MOST_UNKNOWN).contains(&numeric.len());
        if !(columns.is_complete() || could_be || Columns::are_stated(options, numeric.len())) {
            return Ok(None);
        }
        // pandas heads unnamed columns 0, 1, 2.
        let numbers = self.cells(first).iter().filter(|&&cell| is_number(cell));
        let numbered = numbers.zip(0..).all(|(&cell, n)| cell == f64::from(n));
        let rows = &rows[usize::from(numbered && start == 0 && rows.len() > 1)..];
        let cells = |at: usize| {
            let cell = |row: &Row| self.cells(row).get(at).copied().unwrap_or(EMPTY);
            if !rows.iter().take(16).any(|row| is_number(cell(row))) {
                return Ok(Cells::Texts(
                    rows.iter().map(|row| self.text(cell(row)).unwrap_or("")).collect(),
                ));
            }
            self.check(rows, &(0..numeric.end.max(at + 1)), at..at + 1)?;
            Ok(Cells::Numbers(rows.iter().map(cell).collect()))
        };
        pulse_list::read(columns, &cells, &|row, at| self.place(&rows[row], at), options).map(Some)
    }

    /// A row's cells as names. Spaces as separators part `Phase` from its `(deg)`.
    fn names(&self, row: &Row) -> Vec<String> {
        let mut names = Vec::<String>::new();
        for name in self.texts_of(row) {
            match names.last_mut() {
                Some(last)
                    if !last.is_empty()
                        && !last.ends_with([')', ']'])
                        && name.starts_with(['(', '['])
                        && name.ends_with([')', ']']) =>
                {
                    *last += name
                }
                _ => names.push(name.to_owned()),
            }
        }
        names
    }
}
