//! A CSV table that lists recordings with their sites and classes, wherever the files lie.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::entry::ListedFile;
use super::error::{ParseError, ParseResult};
use super::names::class_of;
use super::readers::Records;
use super::text::{TextEncoding, decode_start, read_text};
use super::{Result, date};

/// The manifest that stands for its folder.
pub(super) const NAME: &str = "manifest.csv";

pub(super) const COLUMNS: [&str; 5] = ["file", "site", "class", "group", "date"];
const HEADER: &str = "a manifest has the columns file, site and class, and perhaps group and date";
const FORMULA: [char; 4] = ['=', '+', '-', '@'];
/// The rows among which the header is sought, below any title.
const TITLE_ROWS: usize = 32;

/// Where each of [`COLUMNS`] is.
type Header = [Option<usize>; 5];

/// The header, its number of cells, and the rows below it.
fn below_header(text: &str) -> Option<(Header, usize, Records<'_>)> {
    b",;\t|".iter().find_map(|&separator| {
        let mut records = Records::new(text, separator);
        let (header, width) = (0..TITLE_ROWS).find_map(|_| {
            let cells = records.next_cells()?.1;
            let header =
                COLUMNS.map(|name| cells.iter().position(|c| c.eq_ignore_ascii_case(name)));
            (header[0].and(header[2]).is_some()).then_some((header, cells.len()))
        })?;
        Some((header, width, records))
    })
}

pub(super) fn is_manifest(path: &Path) -> bool {
    let mut start = Vec::new();
    let mut peek = || std::fs::File::open(path)?.take(4096).read_to_end(&mut start);
    path.is_file() && peek().is_ok() && below_header(&decode_start(&start, None)).is_some()
}

pub(super) fn list(path: &Path, encoding: Option<TextEncoding>) -> Result<Vec<ListedFile>> {
    rows(path, encoding).map_err(|error| error.at(path))
}

fn rows(path: &Path, encoding: Option<TextEncoding>) -> ParseResult<Vec<ListedFile>> {
    let text = read_text(path, encoding)?;
    let (header, width, mut records) = below_header(&text).ok_or_else(|| {
        ParseError::new("neither a folder nor a manifest with its header", HEADER)
    })?;
    let (mut listed, mut lines) = (Vec::new(), HashMap::new());
    while let Some((line, cells)) = records.next_cells() {
        if cells.iter().all(String::is_empty) {
            continue;
        }
        let at_line =
            |ParseError { cause, hint }| ParseError::new(format!("line {line}: {cause}"), hint);
        let needed = header.iter().flatten().any(|&column| column >= cells.len());
        if needed || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let cause = format!("it has {} cells, but the header has {width}", cells.len());
            let hint = "keep the separators of empty cells, and quote a cell that holds one";
            return Err(at_line(ParseError::new(cause, hint)));
        }
        let row = row(path.parent().unwrap_or(path), header, &cells).map_err(at_line)?;
        if let Some(first) = lines.insert((row.path.clone(), row.part), line) {
            let cause = format!("{} is also on line {first}", row.path.display());
            return Err(at_line(ParseError::new(cause, "list each recording once")));
        }
        listed.push(ListedFile { line: Some(line), ..row });
    }
    match listed.iter().find(|row| row.site.is_none()).and_then(|row| row.line) {
        Some(line) if listed.iter().any(|row| row.site.is_some()) => {
            Err(ParseError::new(format!("line {line}: the site is empty"), "name every row's site"))
        }
        _ if listed.is_empty() => Err(ParseError::new("the manifest lists no files", HEADER)),
        _ => Ok(listed),
    }
}

fn row(folder: &Path, header: Header, cells: &[String]) -> ParseResult<ListedFile> {
    let found =
        header.map(|column| column.map(|at| unguarded(&cells[at])).filter(|c| !c.is_empty()));
    let [file, site, class, group, day] = found;
    let file =
        file.ok_or_else(|| ParseError::new("the file is empty", "name a file, or delete the row"))?;
    let (path, part) = locate(folder, file);
    let undated = |text| ParseError::new(format!("cannot read the date {text:?}"), date::FORMATS);
    Ok(ListedFile {
        path,
        part,
        line: None,
        site: site.map(str::to_owned),
        class: class.and_then(class_of),
        group: group.map(str::to_owned),
        date: day.map(|text| date::parse(text).ok_or_else(|| undated(text))).transpose()?,
    })
}

/// A spreadsheet would run a cell that starts like a formula.
pub fn guarded(text: &str) -> String {
    let runs = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(FORMULA);
    if runs { format!("'{text}") } else { text.to_owned() }
}

/// Without the `'` that keeps a spreadsheet from running a cell.
fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA)).unwrap_or(cell)
}

/// A manifest may come from Windows.
fn locate(folder: &Path, file: &str) -> (PathBuf, Option<usize>) {
    let path = folder.join(file);
    split_part(if path.exists() { path } else { folder.join(file.replace('\\', "/")) })
}

/// `FILE#N` is the file's Nth recording, unless a file has that name.
pub(super) fn split_part(path: PathBuf) -> (PathBuf, Option<usize>) {
    let split = || {
        let (file, number) = path.to_str()?.rsplit_once('#')?;
        let part = number.parse::<usize>().ok()?.checked_sub(1)?;
        (!path.exists()).then(|| (file.into(), Some(part)))
    };
    split().unwrap_or((path, None))
}
