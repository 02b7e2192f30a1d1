//! Cells as people save them, and the block of numbers among their titles, headers and indices.

mod matrix;
mod pulses;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::data::error::{Checked, ParseError};
use crate::data::readers::decimals::Decimals;
use crate::data::readers::limits;
use crate::data::readers::pulse_list;
use crate::data::{ReadOptions, Reading};

// No measurement has these values, so a cell takes eight bytes whatever it holds.
const EMPTY: f64 = f64::MIN;
const TEXT: f64 = f64::MAX;
/// Text is kept for headers and messages, which need no more than this.
const KEPT_TEXTS: usize = 1 << 16;

fn is_number(value: f64) -> bool {
    (value != EMPTY) & (value != TEXT)
}

struct Row {
    line: usize,
    cells: Range<usize>,
    numbers: usize,
}

pub struct Sheet {
    /// What the file's user calls a row.
    noun: &'static str,
    decimals: Decimals,
    cells: Vec<f64>,
    texts: BTreeMap<usize, String>,
    /// Those that hold anything, without the empty cells at their ends.
    rows: Vec<Row>,
    line: usize,
    /// Empty cells since the last full one, and all those that were kept.
    gap: usize,
    empties: usize,
}

impl Sheet {
    pub fn new(noun: &'static str, decimals: Decimals) -> Self {
        let (cells, texts, rows) = Default::default();
        Self { noun, decimals, cells, texts, rows, line: 0, gap: 0, empties: 0 }
    }

    pub fn start_row(&mut self, line: usize) -> Checked<()> {
        let cells = self.rows.last().map_or(0, |row| row.cells.end)..self.cells.len();
        if !cells.is_empty() {
            let numbers = self.cells[cells.clone()].iter().filter(|&&cell| is_number(cell)).count();
            self.rows.push(Row { line: self.line, cells, numbers });
        }
        (self.line, self.gap) = (line, 0);
        limits::check_count("rows", self.rows.len(), limits::ROWS)?;
        limits::check_count("values", self.cells.len(), limits::VALUES)
    }

    pub fn follows_numbers(&self) -> bool {
        self.rows.last().is_some_and(|row| row.numbers > 1)
    }

    pub fn skip(&mut self, cells: usize) {
        self.gap += cells;
    }

    #[inline]
    pub fn push(&mut self, cell: &[u8]) -> Checked<()> {
        match self.decimals.plain(cell) {
            Some(value) => self.push_number(value),
            None => self.push_other(&String::from_utf8_lossy(cell)),
        }
    }

    fn push_other(&mut self, cell: &str) -> Checked<()> {
        if cell.trim().is_empty() {
            self.skip(1);
            return Ok(());
        }
        match self.decimals.parse(cell, self.line) {
            Some(value) => self.push_number(value),
            None => self.push_text(cell),
        }
    }

    #[inline]
    pub fn push_number(&mut self, value: f64) -> Checked<()> {
        if self.gap > 0 {
            self.fill_gap()?;
        }
        self.cells.push(value);
        Ok(())
    }

    /// A workbook can claim any number of empty cells in a few bytes.
    #[cold]
    fn fill_gap(&mut self) -> Checked<()> {
        self.empties += self.gap;
        if self.empties > (1 << 22) + self.cells.len() / 2 {
            return Err(ParseError::new(
                "most of its cells are empty",
                "write 0 where no pulse was measured",
            ));
        }
        self.cells.resize(self.cells.len() + std::mem::take(&mut self.gap), EMPTY);
        Ok(())
    }

    pub fn push_text(&mut self, text: &str) -> Checked<()> {
        self.push_number(TEXT)?;
        if self.texts.len() < KEPT_TEXTS {
            self.texts.insert(self.cells.len() - 1, text.trim().chars().take(100).collect());
        }
        Ok(())
    }

    pub fn read(mut self, form: &ReadOptions) -> Checked<Reading> {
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
            && let Some(list) = self.pulses(body.clone(), &columns, form)?
        {
            return Ok(list);
        }
        self.matrix(body, columns, form)
    }

    /// The columns that hold numbers, in the kind of row that holds most of them.
    fn numeric_columns(&self) -> Checked<Range<usize>> {
        let mut tally = HashMap::<_, usize>::new();
        self.rows.iter().for_each(|row| *tally.entry(row.numbers).or_default() += row.numbers);
        let usual = tally.into_iter().max_by_key(|&(numbers, all)| (all, numbers));
        let usual =
            usual.map(|(numbers, _)| numbers).filter(|&numbers| numbers > 0).ok_or_else(|| {
                let hint =
                    "save text as UTF-8; if it is not a recording, move it out of the folder";
                ParseError::new("it holds no table of numbers", hint)
            })?;
        let alike: Vec<_> = self.rows.iter().filter(|row| row.numbers == usual).collect();
        let cells = self.cells(alike[alike.len() / 2]);
        let first = cells.iter().position(|&cell| is_number(cell)).unwrap_or_default();
        Ok(first..cells.iter().rposition(|&cell| is_number(cell)).unwrap_or_default() + 1)
    }

    fn cells(&self, row: &Row) -> &[f64] {
        &self.cells[row.cells.clone()]
    }

    fn place(&self, row: &Row, column: usize) -> String {
        format!("{} {}, column {}", self.noun, row.line, column + 1)
    }

    /// Every row must end its numbers with `columns`, and have numbers in `needed`.
    fn check(&self, rows: &[Row], columns: &Range<usize>, needed: Range<usize>) -> Checked<()> {
        for row in rows {
            let cells = self.cells(row);
            let rest =
                cells.get(columns.end..).filter(|rest| !rest.iter().any(|&cell| is_number(cell)));
            if rest.is_none() {
                let (noun, line, found, usual) = (self.noun, row.line, cells.len(), columns.end);
                return Err(ParseError::damaged(format!(
                    "{noun} {line} has {found} values, but the others have {usual}"
                )));
            }
            if cells[needed.clone()].iter().fold(true, |all, &cell| all & is_number(cell)) {
                continue;
            }
            let at = needed.clone().find(|&at| !is_number(cells[at])).unwrap_or_default();
            let found = match self.texts.get(&(row.cells.start + at)) {
                _ if cells[at] == EMPTY => "empty".to_owned(),
                Some(text) => format!("{text:?}, not a number"),
                None => "not a number".to_owned(),
            };
            let hint = "write a number in every cell, and 0 where no pulse was measured";
            return Err(ParseError::new(
                format!("the value at {} is {found}", self.place(row, at)),
                hint,
            ));
        }
        Ok(())
    }
}
