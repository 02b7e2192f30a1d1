//! MATLAB's `.mat` files of versions 5 to 7: a header, then a tagged element for each variable.
//!
//! The `matfile` crate unpacks without a bound and prints, so the few tags needed are read here.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::ZlibDecoder;
use itertools::Itertools;

use super::arrays::{self, Array};
use super::file::LazyReading;
use super::hdf5;
use super::number::{Class, Number};
use crate::data::ReadOptions;
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;

const HEADER: usize = 128;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
/// From double to uint64.
const NUMERIC_CLASSES: std::ops::RangeInclusive<u32> = 6..=15;
const CELL: u32 = 1;
const STRUCT: u32 = 2;
/// Of structs and cells within each other.
const DEEPEST: usize = 8;
const COMPLEX_OR_LOGICAL: u32 = 0x0a00;

pub fn open(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    let (mut file, mut header) = (File::open(path)?, [0; HEADER]);
    file.read_exact(&mut header)?;
    let arrays = match header[HEADER - 4..] {
        [0, 1, b'I', b'M'] => variables(path, false)?,
        [1, 0, b'M', b'I'] => variables(path, true)?,
        [0, 2, b'I', b'M'] => hdf5::variables(path, true)?,
        _ => {
            return Err(ParseError::new(
                "not a MAT-file of version 5 or later",
                "save it with -v7",
            ));
        }
    };
    // MATLAB stacks along the last axis, and SciPy's users along the first.
    arrays::parts(arrays, None, options)
}

fn variables(path: &Path, big_endian: bool) -> ParseResult<Vec<Array>> {
    let (length, mut arrays) = (path.metadata()?.len(), Vec::new());
    let mut variable = Variable { path: path.to_owned(), start: HEADER as u64, big_endian };
    let mut unpacked = 0;
    for count in 1.. {
        if variable.start == length {
            break;
        }
        limits::check_count("variables", count, limits::RECORDINGS)?;
        let (end, mut stream) = variable.open()?;
        if end > length {
            return Err(ParseError::damaged(format!(
                "variable {count} ends at byte {end}, but the file has {length}"
            )));
        }
        let head = stream.head()?;
        // The array without a name is MATLAB's own store for objects.
        if head.is_real() && !head.name.is_empty() {
            let (tag, again) = (stream.tag()?, variable.clone());
            arrays.push(head.array(tag, big_endian, move || again.values())?);
        } else if head.has_members() {
            stream.bytes = Box::new(stream.bytes.take(limits::BYTES - unpacked + 1));
            unpacked += stream.members(&head, 0, &mut arrays)?;
            limits::check_bytes("unpacks to", unpacked)?;
            // Only the stream's end proves its checksum.
            io::copy(&mut stream.bytes.take(8), &mut io::sink())?;
        }
        variable.start = end;
    }
    Ok(arrays)
}

/// MATLAB stores doubles in the smallest type that holds them.
fn number(kind: u32, big_endian: bool) -> ParseResult<Number> {
    let number = match kind {
        1 | 3 | 5 => Number::new(Class::Signed, 1 << (kind / 2), big_endian),
        2 | 4 | 6 => Number::new(Class::Unsigned, 1 << (kind / 2 - 1), big_endian),
        7 | 9 => Number::new(Class::Float, if kind == 7 { 4 } else { 8 }, big_endian),
        12 => Number::new(Class::Signed, 8, big_endian),
        13 => Number::new(Class::Unsigned, 8, big_endian),
        _ => None,
    };
    number.ok_or_else(|| ParseError::damaged(format!("a variable has the unknown type {kind}")))
}

#[derive(Clone)]
struct Variable {
    path: PathBuf,
    start: u64,
    big_endian: bool,
}

impl Variable {
    /// Where it ends in the file, and its matrix's elements.
    fn open(&self) -> ParseResult<(u64, Stream)> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        let mut stream =
            Stream { bytes: Box::new(BufReader::new(file)), big_endian: self.big_endian };
        let outer = stream.tag()?;
        let mut inner = outer;
        stream.bytes = Box::new(stream.bytes.take(outer.size.into()));
        if outer.kind == COMPRESSED {
            stream.bytes = Box::new(ZlibDecoder::new(stream.bytes));
            inner = stream.tag()?;
        }
        limits::check_bytes("claims", inner.size.into())?;
        if inner.kind != MATRIX {
            return Err(ParseError::damaged(format!(
                "there is no variable at byte {}",
                self.start
            )));
        }
        Ok((self.start + 8 + u64::from(outer.size), stream))
    }

    fn values(&self) -> ParseResult<Vec<u8>> {
        let (_, mut stream) = self.open()?;
        stream.head()?;
        let tag = stream.tag()?;
        let values = stream.content(tag)?;
        // Only the stream's end proves its checksum.
        match io::copy(&mut stream.bytes.take(8), &mut io::sink())? {
            8 => Err(ParseError::damaged("a variable runs on past its values")),
            _ => Ok(values),
        }
    }
}

#[derive(Clone, Copy)]
struct Tag {
    kind: u32,
    size: u32,
    /// The content's size with its padding.
    padded: u64,
}

struct Stream {
    bytes: Box<dyn Read>,
    big_endian: bool,
}

impl Stream {
    fn decode(&self, word: [u8; 4]) -> u32 {
        if self.big_endian { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) }
    }

    fn word(&mut self) -> ParseResult<u32> {
        let mut word = [0; 4];
        self.bytes.read_exact(&mut word)?;
        Ok(self.decode(word))
    }

    fn tag(&mut self) -> ParseResult<Tag> {
        let first = self.word()?;
        // Up to four bytes share their tag's eight.
        if let size @ 1..=4 = first >> 16 {
            return Ok(Tag { kind: first & 0xffff, size, padded: 4 });
        }
        let size = self.word()?;
        Ok(Tag { kind: first, size, padded: u64::from(size).next_multiple_of(8) })
    }

    fn content(&mut self, tag: Tag) -> ParseResult<Vec<u8>> {
        let mut content = Vec::new();
        self.bytes.by_ref().take(tag.padded).read_to_end(&mut content)?;
        content.truncate(tag.size as usize);
        Ok(content)
    }

    fn short_element(&mut self) -> ParseResult<Vec<u8>> {
        match self.tag()? {
            tag if tag.size <= 4096 => self.content(tag),
            _ => Err(ParseError::damaged("a variable's description is impossibly long")),
        }
    }

    fn words(&mut self) -> ParseResult<Vec<u32>> {
        Ok(self.short_element()?.as_chunks().0.iter().map(|&word| self.decode(word)).collect())
    }

    fn head(&mut self) -> ParseResult<Head> {
        let mut head =
            Head { flags: self.words()?.first().copied().unwrap_or_default(), ..Head::default() };
        if head.is_real() || head.has_members() {
            head.shape = self.words()?.into_iter().map(u64::from).collect();
            head.name = String::from_utf8_lossy(&self.short_element()?).into_owned();
        }
        Ok(head)
    }

    /// Adds the arrays of a struct or a cell array, which are unpacked at once. Returns its bytes.
    fn members(&mut self, outer: &Head, depth: usize, arrays: &mut Vec<Array>) -> ParseResult<u64> {
        let mut fields = vec![String::new()];
        if outer.class() == STRUCT {
            let width = self.words()?.first().map_or(1, |&width| width.max(1) as usize);
            let tag = self.tag()?;
            limits::check_count("fields", tag.size as usize / width, limits::RECORDINGS)?;
            let name =
                |name: &[u8]| format!(".{}", String::from_utf8_lossy(name).trim_end_matches('\0'));
            fields = self.content(tag)?.chunks(width).map(name).collect();
        }
        let (count, mut size) =
            (outer.shape.iter().fold(1u64, |all, &side| all.saturating_mul(side)), 0);
        limits::check_count(
            "variables",
            (count as usize).saturating_mul(fields.len().max(1)),
            limits::RECORDINGS,
        )?;
        for (index, field) in (1..=count).cartesian_product(&fields) {
            let tag = self.tag()?;
            let content = self.content(tag)?;
            arrays::check_size(content.len() as u64, tag.size.into())?;
            size += u64::from(tag.size);
            if content.is_empty() {
                continue;
            }
            let mut member =
                Self { bytes: Box::new(Cursor::new(content)), big_endian: self.big_endian };
            let index = if count > 1 { format!("({index})") } else { String::new() };
            let head = Head { name: format!("{}{index}{field}", outer.name), ..member.head()? };
            if head.is_real() {
                let tag = member.tag()?;
                let values = Arc::new(member.content(tag)?);
                arrays.push(head.array(tag, self.big_endian, move || Ok(values.to_vec()))?);
                limits::check_count("variables", arrays.len(), limits::RECORDINGS)?;
            } else if head.has_members() && depth < DEEPEST {
                member.members(&head, depth + 1, arrays)?;
            }
        }
        Ok(size)
    }
}

/// What a matrix starts with.
#[derive(Default)]
struct Head {
    flags: u32,
    shape: Vec<u64>,
    name: String,
}

impl Head {
    fn class(&self) -> u32 {
        self.flags & 0xff
    }

    fn is_real(&self) -> bool {
        NUMERIC_CLASSES.contains(&self.class()) && self.flags & COMPLEX_OR_LOGICAL == 0
    }

    fn has_members(&self) -> bool {
        [CELL, STRUCT].contains(&self.class())
    }

    /// `tag` is that of its values.
    fn array(
        self,
        tag: Tag,
        big_endian: bool,
        load: impl Fn() -> ParseResult<Vec<u8>> + Send + Sync + 'static,
    ) -> ParseResult<Array> {
        let array = Array::new(
            self.name,
            &self.shape,
            true,
            number(tag.kind, big_endian)?,
            Box::new(load),
        )?;
        arrays::check_size(tag.size.into(), array.size)?;
        Ok(array)
    }
}
