//! Tables as text: CSV, TSV, or columns with spaces between them.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use csv::ByteRecord;

use super::decimals::Decimals;
use super::file::{LazyReading, already_read, only, states_channels, whole};
use super::pulse_list::mentions_channels;
use super::sheet::Sheet;
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::read_options::DecimalMark;
use crate::data::text::{decode, decode_start};
use crate::data::{ReadOptions, Reading};

/// A text's records, each with its line.
pub struct Records<'a> {
    text: &'a [u8],
    reader: csv::Reader<&'a [u8]>,
    record: ByteRecord,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        let (text, mut builder) = (text.as_bytes(), csv::ReaderBuilder::new());
        let reader =
            builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text);
        Self { text, reader, record: ByteRecord::new() }
    }

    fn next(&mut self) -> Option<(usize, &ByteRecord)> {
        let read = self.reader.read_byte_record(&mut self.record);
        read.expect("flexible records in memory cannot fail").then(|| {
            // A record's own position lies before any empty lines, so go by its end.
            let end = self.reader.position();
            let past = self.text[..end.byte() as usize].ends_with(b"\n");
            (end.line() as usize - usize::from(past), &self.record)
        })
    }

    pub fn next_cells(&mut self) -> Option<(usize, Vec<String>)> {
        let trimmed = |cell| String::from_utf8_lossy(cell).trim().to_owned();
        self.next().map(|(line, record)| (line, record.iter().map(trimmed).collect()))
    }
}

/// The one that finds the most numbers in the last lines, far from any title.
fn separator(text: &str) -> u8 {
    let lines = text.as_bytes().rsplit(|byte| b"\r\n".contains(byte));
    let lines = lines.filter(|line| line.iter().any(u8::is_ascii_digit)).take(12);
    let starts: Vec<_> =
        lines.map(|line| String::from_utf8_lossy(&line[..line.len().min(200)])).collect();
    let numbers = |&separator: &u8| {
        let mut decimals = Decimals::new(None, DecimalMark::Point);
        let cells = starts.iter().flat_map(|line| line.split(char::from(separator)));
        cells.filter(|cell| decimals.parse(cell, 0).is_some()).count()
    };
    // Of equals, the last wins: `1,5;2,5` is two numbers.
    b" ,|;\t".iter().copied().max_by_key(numbers).expect("there are separators")
}

pub fn open(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    let mut start = Vec::new();
    File::open(path)?.take(1 << 14).read_to_end(&mut start)?;
    if states_channels(options) || mentions_channels(&decode_start(&start, options.encoding)) {
        return Ok(already_read(read(path, options)?));
    }
    Ok(whole(path, options, |path, options| only(read(path, options)?)))
}

/// Some instruments save each column of a pulse list in a file of its own.
fn check_not_split(path: &Path) -> ParseResult<()> {
    const COLUMNS: [&str; 7] = ["A", "P", "T", "Ti", "amplitude", "phase", "time"];
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_column = |at: &usize| COLUMNS.contains(&&stem[at + 1..]);
    let Some(at) = stem.rfind(['-', '_']).filter(is_column) else { return Ok(()) };
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let names = COLUMNS.map(|column| format!("{}{column}.{extension}", &stem[..=at]));
    let names: Vec<_> =
        names.into_iter().filter(|name| path.with_file_name(name).is_file()).collect();
    if names.len() < 2 {
        return Ok(());
    }
    Err(ParseError::new(
        format!("it is one column of a pulse list that is split over {}", names.join(", ")),
        "join the files into one table, with a header such as: amplitude (V),phase (deg),time (s)",
    ))
}

fn read(path: &Path, options: &ReadOptions) -> ParseResult<Vec<Reading>> {
    let bytes = fs::read(path)?;
    let text = decode(&bytes, options.encoding)?;
    let separator = separator(&text);
    let spaced = separator == b' ';
    if text.len() > limits::VALUES {
        let pairs = text.as_bytes().windows(2);
        let cells = pairs.filter(|pair| pair[1] == separator && pair[0] != b' ').count();
        limits::check_count("values", cells, limits::VALUES)?;
    }
    let usual = if separator == b';' { DecimalMark::Comma } else { DecimalMark::Point };
    let mut sheet = Sheet::new("line", Decimals::new(options.decimal_mark, usual));
    let mut records = Records::new(&text, separator);
    while let Some((line, record)) = records.next() {
        sheet.start_row(line)?;
        // `numpy.savetxt` writes its header as a comment.
        let comment = record.get(0).is_some_and(|first| first == b"#" || first.starts_with(b"# "));
        if !comment && !spaced {
            record.iter().try_for_each(|cell| sheet.push(cell))?;
        } else if !comment {
            record.iter().filter(|cell| !cell.is_empty()).try_for_each(|cell| sheet.push(cell))?;
        } else if !sheet.follows_numbers() {
            let cells =
                record.iter().skip(usize::from(spaced)).filter(|cell| !spaced || !cell.is_empty());
            cells.map(String::from_utf8_lossy).try_for_each(|cell| sheet.push_text(&cell))?;
        }
    }
    drop(records);
    drop(text);
    drop(bytes);
    sheet.start_row(0)?;
    if sheet.is_vector() {
        check_not_split(path)?;
    }
    let mut readings = sheet.read(options)?;
    let note = format!("separated by {:?}", char::from(separator));
    readings.iter_mut().for_each(|reading| reading.notes.insert(0, note.clone()));
    Ok(readings)
}
