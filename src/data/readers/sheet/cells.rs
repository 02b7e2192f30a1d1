//! Cells as people save them.

use std::collections::HashMap;
use std::ops::Range;

use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::readers::decimals::Decimals;

// No measurement has these values, so a cell takes eight bytes whatever it holds.
pub(super) const EMPTY: f64 = f64::MIN;
/// Text is kept for headers, channels and messages, which need no more different ones than this.
const KEPT_TEXTS: usize = 1 << 16;
/// The first text. The others follow it, up to the largest number.
const TEXT: f64 = f64::from_bits(f64::MAX.to_bits() - KEPT_TEXTS as u64);

pub(super) fn is_number(value: f64) -> bool {
    (value != EMPTY) & !(TEXT..=f64::MAX).contains(&value)
}

pub(super) struct Row {
    pub(super) line: usize,
    pub(super) cells: Range<usize>,
    pub(super) numbers: usize,
}

pub struct Sheet {
    /// What the file's user calls a row.
    pub(super) noun: &'static str,
    pub(super) decimals: Decimals,
    pub(super) cells: Vec<f64>,
    texts: Vec<String>,
    numbers_of_texts: HashMap<String, usize>,
    /// Those that hold anything, without the empty cells at their ends.
    pub(super) rows: Vec<Row>,
    line: usize,
    /// Empty cells since the last full one, and all those that were kept.
    gap: usize,
    empties: usize,
}

impl Sheet {
    pub fn new(noun: &'static str, decimals: Decimals) -> Self {
        let (cells, texts, numbers_of_texts, rows) = Default::default();
        Self { noun, decimals, cells, texts, numbers_of_texts, rows, line: 0, gap: 0, empties: 0 }
    }

    pub fn start_row(&mut self, line: usize) -> ParseResult<()> {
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
    pub fn push(&mut self, cell: &[u8]) -> ParseResult<()> {
        match self.decimals.plain(cell) {
            Some(value) => self.push_number(value),
            None => self.push_other(&String::from_utf8_lossy(cell)),
        }
    }

    fn push_other(&mut self, cell: &str) -> ParseResult<()> {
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
    pub fn push_number(&mut self, value: f64) -> ParseResult<()> {
        if self.gap > 0 {
            self.fill_gap()?;
        }
        self.cells.push(value);
        Ok(())
    }

    /// A workbook can claim any number of empty cells in a few bytes.
    #[cold]
    fn fill_gap(&mut self) -> ParseResult<()> {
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

    pub fn push_text(&mut self, text: &str) -> ParseResult<()> {
        let text = text.trim();
        let text = &text[..text.floor_char_boundary(200)];
        let number = self.numbers_of_texts.get(text).copied().unwrap_or(self.texts.len());
        if number == self.texts.len() && number < KEPT_TEXTS {
            self.numbers_of_texts.insert(text.to_owned(), number);
            self.texts.push(text.to_owned());
        }
        self.push_number(f64::from_bits(TEXT.to_bits() + number as u64))
    }

    pub(super) fn text(&self, cell: f64) -> Option<&str> {
        let number = cell.to_bits().checked_sub(TEXT.to_bits())?;
        self.texts.get(usize::try_from(number).ok()?).map(String::as_str)
    }

    /// Empty where a cell holds no text.
    pub(super) fn texts_of(&self, row: &Row) -> Vec<&str> {
        self.cells(row).iter().map(|&cell| self.text(cell).unwrap_or("")).collect()
    }

    pub(super) fn cells(&self, row: &Row) -> &[f64] {
        &self.cells[row.cells.clone()]
    }

    pub(super) fn place(&self, row: &Row, column: usize) -> String {
        format!("{} {}, column {}", self.noun, row.line, column + 1)
    }

    /// Every row must end its numbers with `columns`, and have numbers in `needed`.
    pub(super) fn check(
        &self,
        rows: &[Row],
        columns: &Range<usize>,
        needed: Range<usize>,
    ) -> ParseResult<()> {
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
            let found = match self.text(cells[at]) {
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
