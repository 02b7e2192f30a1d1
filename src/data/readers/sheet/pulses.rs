//! A sheet's pulse list, below the header that names its columns.

use std::ops::Range;

use super::cells::{EMPTY, Row, Sheet, is_number};
use crate::data::error::ParseResult;
use crate::data::readers::pulse_list::{self, Columns};
use crate::data::{ReadOptions, Reading};

impl Sheet {
    /// The pulse list, if the options or a header names its columns.
    pub(super) fn pulses(
        &self,
        body: Range<usize>,
        numeric: &Range<usize>,
        options: &ReadOptions,
    ) -> ParseResult<Option<Reading>> {
        let mut header = None;
        for (at, row) in self.rows.iter().enumerate().take(256).filter(|(_, row)| row.numbers == 0)
        {
            let names = self.names(row);
            if names.len() >= numeric.end && pulse_list::is_header(&names) {
                header = Some((at + 1, names));
                break;
            }
        }
        let start = header.as_ref().map_or(body.start, |(below, _)| *below);
        // A second header row may give the units.
        let units = header.as_ref().and(self.rows.get(start)).filter(|row| row.numbers == 0);
        let rows =
            self.rows.get(start + usize::from(units.is_some())..body.end).unwrap_or_default();
        let Some(first) = rows.first() else { return Ok(None) };
        let columns = match (header, Columns::stated(options, numeric.len())) {
            (Some((_, mut names)), _) if options.columns.is_none() => {
                for (name, at) in
                    names.iter_mut().zip(units.into_iter().flat_map(|row| row.cells.clone()))
                {
                    *name = format!("{name} {}", self.texts.get(&at).map_or("", String::as_str));
                }
                Columns::named(&names)?
            }
            (_, Some(stated)) => {
                let margin = self.cells(first).iter().take_while(|&&cell| cell == EMPTY).count();
                stated?.moved(margin.min(numeric.start))
            }
            _ => return Ok(None),
        };
        // pandas heads unnamed columns 0, 1, 2.
        let numbered = self
            .cells(first)
            .iter()
            .filter(|&&cell| is_number(cell))
            .zip(0..)
            .all(|(&cell, n)| cell == f64::from(n));
        let rows = &rows[usize::from(numbered && start == 0 && rows.len() > 1)..];
        let column = |at: usize| {
            if !numeric.contains(&at) {
                return Ok(None);
            }
            self.check(rows, numeric, at..at + 1)?;
            Ok(Some(rows.iter().map(|row| self.cells(row)[at]).collect()))
        };
        columns.read(&column, &|row, column| self.place(&rows[row], column), options).map(Some)
    }

    /// A row's cells as names. Spaces as separators part `Phase` from its `(deg)`.
    fn names(&self, row: &Row) -> Vec<String> {
        let mut names = Vec::<String>::new();
        for name in row.cells.clone().map(|at| self.texts.get(&at).cloned().unwrap_or_default()) {
            match names.last_mut() {
                Some(last) if name.starts_with(['(', '[']) && name.ends_with([')', ']']) => {
                    *last += &name
                }
                _ => names.push(name),
            }
        }
        names
    }
}
