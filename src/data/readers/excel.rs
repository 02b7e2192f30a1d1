//! Excel workbooks, with a recording on each sheet of numbers.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::{Arc, Mutex};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::archive::Archive;
use super::decimals::Decimals;
use super::file::{LazyReading, already_read, only, states_channels};
use super::pulse_list::mentions_channels;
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
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let is_hidden = |sheet: &&calamine::Sheet| sheet.visible != SheetVisible::Visible;
    let hidden: Vec<_> = sheets.clone().filter(is_hidden).map(|sheet| sheet.name.clone()).collect();
    let mut names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
    let all = names.clone();
    names.retain(|name| !hidden.contains(name));
    if let Some(name) = &options.variable {
        if !all.contains(name) {
            let cause = format!("it has no sheet {name:?}, but {all:?}");
            return Err(ParseError::unstated(cause, "variable to one of these"));
        }
        names = vec![name.clone()];
    }
    let counts =
        names.iter().map(|name| numbers(&mut workbook, name)).collect::<ParseResult<Vec<_>>>()?;
    let fullest = counts.iter().map(|&(count, _)| count).max().filter(|&most| most > 0);
    let fullest = fullest.ok_or_else(|| {
        ParseError::new(
            "no visible sheet holds numbers",
            "if it is not a recording, move it out of the folder",
        )
    })?;
    let chosen: Vec<_> =
        names.into_iter().zip(counts).filter(|(_, (count, _))| *count == fullest).collect();
    let unread = all.iter().filter(|name| chosen.iter().all(|(read, _)| read != *name)).take(8);
    let unread: Vec<_> = unread.map(|name| format!("sheet {name} is not read")).collect();
    let (workbook, options) = (Mutex::new(workbook), options.clone());
    let has_stated_channels = states_channels(&options);
    let read = Arc::new(move |name: &str| {
        let sheet = cells(&mut workbook.lock().expect("reading does not panic"), name, &options);
        let mut readings = sheet.and_then(|sheet| sheet.read(&options)).map_err(|error| {
            ParseError::new(format!("sheet {name:?}: {}", error.cause), error.hint)
        })?;
        for reading in &mut readings {
            reading.notes.insert(0, format!("sheet {name}"));
            reading.notes.extend(unread.clone());
        }
        Ok::<_, ParseError>(readings)
    });
    let mut parts = Vec::<LazyReading>::new();
    for (name, (_, has_channels)) in chosen {
        let read = read.clone();
        if has_channels || has_stated_channels {
            parts.extend(already_read(read(&name)?));
        } else {
            parts.push(Box::new(move || only(read(&name)?)));
        }
    }
    Ok(parts)
}

/// Counts a sheet's numbers, up to [`FEWEST_NUMBERS`], and looks for a column of channels.
fn numbers(workbook: &mut Workbook, name: &str) -> ParseResult<(usize, bool)> {
    let mut has_channels = false;
    let (mut reader, mut count) = (workbook.worksheet_cells_reader(name)?, 0);
    let mut decimals = Decimals::new(None, DecimalMark::Point);
    while count < FEWEST_NUMBERS
        && let Some(cell) = reader.next_cell()?
    {
        has_channels |= text(cell.get_value()).is_some_and(mentions_channels);
        count += usize::from(match cell.get_value() {
            DataRef::Int(_) | DataRef::Float(_) => true,
            other => text(other).is_some_and(|text| decimals.parse(text, 0).is_some()),
        });
    }
    Ok((count, has_channels))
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
