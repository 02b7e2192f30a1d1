//! OMICRON MPD exports: charges and times in `NAME.PD`, and phases in `NAME.PH`.

use std::fs;
use std::path::{Path, PathBuf};

use super::file::{extension, only};
use super::pulse_list::{self, Cells, Columns};
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::{ReadOptions, Reading};

/// An `f32` charge in coulombs and an `f64` time in seconds.
const RECORD: usize = 12;
const COLUMNS: [&str; 3] = ["phase (turns)", "charge (pC)", "time (s)"];

fn beside(path: &Path, extensions: [&str; 2]) -> Option<PathBuf> {
    extensions
        .into_iter()
        .map(|extension| path.with_extension(extension))
        .find(|path| path.is_file())
}

/// The `.PH` file is read with its `.PD`. The others hold the test voltage.
pub fn is_companion(path: &Path) -> bool {
    ["ph", "ac", "tm", "v"].contains(&extension(path).as_str())
        && beside(path, ["PD", "pd"]).is_some()
}

pub fn read(path: &Path, options: &ReadOptions) -> ParseResult<Reading> {
    let (Some(pulses), Some(phases)) = (beside(path, ["PD", "pd"]), beside(path, ["PH", "ph"]))
    else {
        let hint = "export the phases too, and keep NAME.PD and NAME.PH in one folder";
        return Err(ParseError::new("the other file of its .PD and .PH pair is missing", hint));
    };
    let (length, phase_length) = (fs::metadata(&pulses)?.len(), fs::metadata(&phases)?.len());
    let count = length / RECORD as u64;
    if count == 0 || length % RECORD as u64 != 0 || phase_length != 8 * count {
        return Err(ParseError::damaged(format!(
            "the .PD file has {length} bytes and the .PH file {phase_length}, but a pulse takes 12 and 8"
        )));
    }
    limits::check_count("pulses", count as usize, limits::ROWS)?;
    let (pulses, phases) = (fs::read(pulses)?, fs::read(phases)?);
    let records = || pulses.as_chunks::<RECORD>().0.iter();
    let values = |column| {
        Ok(Cells::Numbers(match column {
            0 => phases.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect(),
            1 => records()
                .map(|&[a, b, c, d, ..]| f64::from(f32::from_le_bytes([a, b, c, d])) * 1e12)
                .collect(),
            _ => records().map(|&[_, _, _, _, time @ ..]| f64::from_le_bytes(time)).collect(),
        }))
    };
    let place = |row, column: usize| format!("pulse {}, {}", row + 1, COLUMNS[column]);
    let options = ReadOptions { columns: None, ..options.clone() };
    only(pulse_list::read(Columns::named(&COLUMNS, 0), &values, &place, &options)?)
}
