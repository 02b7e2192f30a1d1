//! The block of numbers among a sheet's titles, headers and indices.

mod cells;
mod headings;
mod matrix;
mod pulses;

use std::collections::HashMap;
use std::ops::Range;

use crate::data::error::{ParseError, ParseResult};
use crate::data::readers::pulse_list;
use crate::data::{ReadOptions, Reading};
pub use cells::Sheet;
use cells::{Row, is_number};

impl Sheet {
    /// A recording, or one for each channel of a pulse list.
    pub fn read(mut self, options: &ReadOptions) -> ParseResult<Vec<Reading>> {
        self.start_row(0)?;
        self.decimals.check()?;
        let columns = self.numeric_columns()?;
        // Below the numbers, a line that opens with words is a footer.
        let is_data = |row: &Row| 2 * row.numbers > columns.len() || row.numbers > 8;
        let opens_with_number = |row: &Row| is_number(self.cells[row.cells.start]);
        let start = self.rows.iter().position(is_data).unwrap_or_default();
        let end = self
            .rows
            .iter()
            .rposition(|row| is_data(row) || opens_with_number(row) || row.numbers > 1);
        let body = start..end.map_or(start, |last| last + 1);
        if columns.len() <= pulse_list::MOST_COLUMNS
            && let Some(list) = self.pulses(body.clone(), &columns, options)?
        {
            return Ok(list);
        }
        self.matrix(body, columns, options)
    }

    /// Whether all its numbers stand in one row or in one column.
    pub fn is_vector(&self) -> bool {
        let mut rows = self.rows.iter().filter(|row| row.numbers > 0);
        rows.clone().count() == 1 || rows.all(|row| row.numbers == 1)
    }

    /// The columns that hold numbers, in the kind of row that holds most of them.
    fn numeric_columns(&self) -> ParseResult<Range<usize>> {
        let mut tally = HashMap::<_, usize>::new();
        self.rows.iter().for_each(|row| *tally.entry(row.numbers).or_default() += row.numbers);
        let usual = tally.into_iter().max_by_key(|&(numbers, all)| (all, numbers));
        let usual =
            usual.map(|(numbers, _)| numbers).filter(|&numbers| numbers > 0).ok_or_else(|| {
                let hint = "if it is not a recording, move it out of the folder";
                ParseError::new("it holds no table of numbers", hint)
            })?;
        let alike: Vec<_> = self.rows.iter().filter(|row| row.numbers == usual).collect();
        let cells = self.cells(alike[alike.len() / 2]);
        let first = cells.iter().position(|&cell| is_number(cell)).unwrap_or_default();
        Ok(first..cells.iter().rposition(|&cell| is_number(cell)).unwrap_or_default() + 1)
    }
}
