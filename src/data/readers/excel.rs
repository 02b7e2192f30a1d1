//! Excel workbooks, with a recording on each sheet of numbers.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::{Arc, Mutex};

use calamine::{DataRef, Reader, Xlsx, XlsxError};

use super::archive::Archive;
use super::decimals::Decimals;
use super::file::LazyReading;
use super::sheet::Sheet;
use crate::data::ReadOptions;
use crate::data::error::{ParseError, ParseResult};
use crate::data::read_options::DecimalMark;

type Workbook = Xlsx<BufReader<File>>;

/// A sheet with fewer numbers beside a fuller one holds notes or settings.
const FEWEST_NUMBERS: usize = 64;

impl From<XlsxError> for ParseError {
    fn from(error: XlsxError) -> Self {
        Self::damaged(format!("not a usable workbook: {error}"))
    }
}

pub fn open(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    Archive::open(path)?.verify()?;
    let mut workbook: Workbook = calamine::open_workbook(path)?;
    let sheets = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
    let mut names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
    if let Some(name) = &options.variable {
        if !names.contains(name) {
            let cause = format!("it has no sheet {name:?}, but {names:?}");
            return Err(ParseError::unstated(cause, "variable to one of these"));
        }
        names = vec![name.clone()];
    }
    let counts =
        names.iter().map(|name| numbers(&mut workbook, name)).collect::<ParseResult<Vec<_>>>()?;
    let fullest = counts.iter().copied().max().filter(|&most| most > 0);
    let fullest = fullest.ok_or_else(|| {
        ParseError::new(
            "no sheet holds numbers",
            "if it is not a recording, move it out of the folder",
        )
    })?;
    let shared = Arc::new((Mutex::new(workbook), options.clone()));
    let part = |(name, _): (String, usize)| -> LazyReading {
        let shared = shared.clone();
        Box::new(move || {
            let (workbook, options) = &*shared;
            let sheet =
                cells(&mut workbook.lock().expect("reading does not panic"), &name, options);
            let mut reading = sheet.and_then(|sheet| sheet.read(options)).map_err(|error| {
                ParseError::new(format!("sheet {name:?}: {}", error.cause), error.hint)
            })?;
            reading.notes.insert(0, format!("sheet {name}"));
            Ok(reading)
        })
    };
    Ok(names.into_iter().zip(counts).filter(|&(_, count)| count == fullest).map(part).collect())
}

/// Counts a sheet's numbers, up to [`FEWEST_NUMBERS`].
fn numbers(workbook: &mut Workbook, name: &str) -> ParseResult<usize> {
    let (mut reader, mut count) = (workbook.worksheet_cells_reader(name)?, 0);
    let mut decimals = Decimals::new(None, DecimalMark::Point);
    while count < FEWEST_NUMBERS
        && let Some(cell) = reader.next_cell()?
    {
        count += usize::from(match cell.get_value() {
            DataRef::Int(_) | DataRef::Float(_) => true,
            other => text(other).is_some_and(|text| decimals.parse(text, 0).is_some()),
        });
    }
    Ok(count)
}

fn text<'a>(value: &'a DataRef) -> Option<&'a str> {
    match value {
        DataRef::String(text) => Some(text),
        DataRef::SharedString(text) => Some(text),
        DataRef::Empty => Some(""),
        _ => None,
    }
}

/// Cell by cell: calamine's ranges take memory for every cell between the farthest two.
fn cells(workbook: &mut Workbook, name: &str, options: &ReadOptions) -> ParseResult<Sheet> {
    let mut reader = workbook.worksheet_cells_reader(name)?;
    let mut sheet = Sheet::new("row", Decimals::new(options.decimal_mark, DecimalMark::Point));
    let (mut current, mut next) = (None, 0);
    while let Some(cell) = reader.next_cell()? {
        let (row, column) = cell.get_position();
        if current.replace(row) != Some(row) {
            sheet.start_row(row as usize + 1)?;
            next = 0;
        }
        let gap = (column as usize).checked_sub(next);
        sheet.skip(gap.ok_or_else(|| ParseError::damaged("its cells are out of order"))?);
        next = column as usize + 1;
        match cell.get_value() {
            DataRef::Int(value) => sheet.push_number(*value as f64),
            DataRef::Float(value) => sheet.push_number(*value),
            // A failed formula stands where a number should.
            DataRef::Error(_) => sheet.push_number(f64::NAN),
            other => sheet.push(text(other).unwrap_or("a date or a truth value").as_bytes()),
        }?;
    }
    Ok(sheet)
}
