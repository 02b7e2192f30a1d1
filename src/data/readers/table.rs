//! A table of numbers as a sequence. A table states neither its axes nor its unit, so whatever
//! could be misread is refused.

use std::ops::RangeInclusive;
use std::path::Path;

use crate::data::{DataError, Result, Sequence};

const PHASE_BINS: RangeInclusive<usize> = 32..=1024;
const MAX_CELLS: usize = 1 << 24;

/// A shape that can only be a sequence: the longer side counts the cycles.
#[derive(Clone, Copy)]
pub(super) struct Table {
    rows: usize,
    columns: usize,
    column_major: bool,
}

impl Table {
    pub fn new(path: &Path, rows: usize, columns: usize, column_major: bool) -> Result<Self> {
        let (cycles, phases) = (rows.max(columns), rows.min(columns));
        let refuse = |cause: &str, hint| {
            Err(DataError::at(path, format!("a table of {rows} x {columns} {cause}"), hint))
        };
        if cycles.saturating_mul(phases) > MAX_CELLS {
            let cause = format!("has more than {MAX_CELLS} values");
            return refuse(&cause, "cut it into recordings of about a minute");
        }
        if !PHASE_BINS.contains(&phases) {
            let (fewest, most) = PHASE_BINS.into_inner();
            return refuse(
                &format!("is not a sequence, whose shorter side has {fewest} to {most} phase bins"),
                "reshape it to one row for each power cycle, such as 3600 x 128",
            );
        }
        // Instruments count patterns in up to 512 bins a side, or with a ten-bit converter.
        if cycles <= 512 || cycles == 1024 || cycles < 2 * phases {
            return refuse(
                "could be a pattern (counts by amplitude and phase) as well as a sequence",
                "save a pattern as a PNG picture; a sequence needs more than 512 cycles (but not \
                 1024), and at least twice as many cycles as phase bins",
            );
        }
        Ok(Self { rows, columns, column_major })
    }

    pub fn cells(self) -> usize {
        self.rows * self.columns
    }

    /// The value at `index` in the file, as a level.
    pub fn level(self, path: &Path, index: usize, value: f64) -> Result<u8> {
        let level = value as u8;
        if f64::from(level) == value {
            return Ok(level);
        }
        let (row, column) = if self.column_major {
            (index % self.rows, index / self.rows)
        } else {
            (index / self.columns, index % self.columns)
        };
        let hint = if !value.is_finite() {
            "write 0 where no pulse was measured"
        } else if value < 0.0 {
            "if these are dBm, map the instrument's range to 0..255 and round, alike for every file"
        } else {
            "scale the instrument's full range (not each file's maximum) to 0..255 and round; \
             multiply values in 0..1 by 255"
        };
        let cause = format!(
            "the value at [{row}, {column}] is {value:?}, but levels are whole numbers from 0 to 255"
        );
        Err(DataError::at(path, cause, hint))
    }

    /// Puts [`Self::cells`] levels, in the file's order, cycle by cycle.
    pub fn sequence(self, stored: Vec<u8>) -> Sequence {
        let (cycles, phases) = (self.rows.max(self.columns), self.rows.min(self.columns));
        let run = if self.column_major { self.rows } else { self.columns };
        let levels = if run == phases {
            stored
        } else {
            (0..stored.len()).map(|cell| stored[cell % phases * cycles + cell / phases]).collect()
        };
        Sequence { cycles, phases, levels }
    }
}
