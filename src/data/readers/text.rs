//! Tables as text: CSV, TSV, or columns with spaces between them.

use std::fs;
use std::path::Path;

use csv::ByteRecord;

use super::decimals::Decimals;
use super::sheet::Sheet;
use crate::data::error::ParseResult;
use crate::data::limits;
use crate::data::read_options::DecimalMark;
use crate::data::text::decode_text;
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

pub fn read(path: &Path, options: &ReadOptions) -> ParseResult<Reading> {
    let bytes = fs::read(path)?;
    let text = decode_text(&bytes);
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
    let mut reading = sheet.read(options)?;
    reading.notes.insert(0, format!("separated by {:?}", char::from(separator)));
    Ok(reading)
}
