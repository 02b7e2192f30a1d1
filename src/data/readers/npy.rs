//! NumPy's `.npy` files, and `.npz` archives of them.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use super::archive::Archive;
use super::arrays::{self, Array};
use super::file::LazyReading;
use super::number::{Class, Number};
use crate::data::error::{ParseError, ParseResult};
use crate::data::read_options::StackAxis;
use crate::data::{DataError, ReadOptions, Result, Sequence};

const SAVE_AGAIN: &str = "save an array of integers or floats with numpy.save";

pub fn open(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    let mut file = File::open(path)?;
    let header = Header::read(&mut file)?;
    let (path, start) = (path.to_owned(), header.len);
    let load = move || {
        let (mut file, mut bytes) = (File::open(&path)?, Vec::new());
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let array = header.array(String::new(), file.metadata()?.len(), load)?;
    let array = array.ok_or_else(|| {
        ParseError::new("it holds records, text or objects, not plain numbers", SAVE_AGAIN)
    })?;
    arrays::parts(vec![array], Some(StackAxis::First), options)
}

pub fn open_archive(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    let shared = Arc::new(Mutex::new(Archive::open(path)?));
    let (mut archive, mut arrays) = (shared.lock().expect("not yet shared"), Vec::new());
    for index in 0..archive.len() {
        let (name, size, mut content) = archive.member(index)?;
        let Some(name) = name.strip_suffix(".npy") else { continue };
        let (header, shared) = (Header::read(&mut content)?, shared.clone());
        let start = header.len;
        let load = move || {
            let mut archive = shared.lock().expect("unpacking does not panic");
            let ((_, _, mut content), mut bytes) = (archive.member(index)?, Vec::new());
            io::copy(&mut content.by_ref().take(start), &mut io::sink())?;
            content.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        arrays.extend(header.array(name.to_owned(), size, load)?);
    }
    arrays::parts(arrays, Some(StackAxis::First), options)
}

struct Header {
    len: u64,
    /// Absent for records.
    parsed: Option<NpyHeader>,
}

impl Header {
    /// npyz trusts a header's length, nesting and shape, so they are bounded first.
    fn read(file: &mut impl Read) -> ParseResult<Self> {
        let unusable =
            |cause: &str| ParseError::new(format!("not a usable .npy file: {cause}"), SAVE_AGAIN);
        let mut bytes = vec![0; 12];
        file.read_exact(&mut bytes)?;
        let (start, length) = match bytes[..] {
            [0x93, b'N', _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
            [0x93, b'N', _, _, _, _, _, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d])),
            _ => return Err(unusable("it does not start with NumPy's signature")),
        };
        if !(2..=1 << 16).contains(&length) {
            return Err(unusable("its header has an impossible length"));
        }
        bytes.resize(start + length as usize, 0);
        file.read_exact(&mut bytes[12..])?;
        let (len, text) = (bytes.len() as u64, String::from_utf8_lossy(&bytes[start..]));
        if text.matches(['{', '(', '[']).count() > 2 {
            return Ok(Self { len, parsed: None });
        }
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
        numbers
            .try_fold(1u64, |size, run| size.checked_mul(run.parse::<u64>().ok()?.max(1)))
            .ok_or_else(|| unusable("its shape is impossibly large"))?;
        let parsed =
            NpyHeader::from_reader(&bytes[..]).map_err(|error| unusable(&error.to_string()))?;
        Ok(Self { len, parsed: Some(parsed) })
    }

    /// The array in a file of `size` bytes, if it is of real numbers.
    fn array(
        self,
        name: String,
        size: u64,
        load: impl Fn() -> ParseResult<Vec<u8>> + Send + Sync + 'static,
    ) -> ParseResult<Option<Array>> {
        let Some((number, header)) =
            self.parsed.and_then(|header| Some((number(&header.dtype())?, header)))
        else {
            return Ok(None);
        };
        let array = Array::new(
            name,
            header.shape(),
            header.order() == Order::Fortran,
            number,
            Box::new(load),
        )?;
        arrays::check_size(size.saturating_sub(self.len), array.size)?;
        Ok(Some(array))
    }
}

fn number(dtype: &DType) -> Option<Number> {
    let DType::Plain(plain) = dtype else { return None };
    let class = match plain.type_char() {
        TypeChar::Uint => Class::Unsigned,
        TypeChar::Int => Class::Signed,
        TypeChar::Float => Class::Float,
        _ => return None,
    };
    Number::new(class, plain.num_bytes()?, plain.endianness() == Endianness::Big)
}

/// Writes cycles x phases of `uint8`, replacing any file at `path`.
pub fn write_npy(path: &Path, sequence: &Sequence) -> Result<()> {
    let write = || {
        let mut file = npyz::WriteOptions::<u8>::new()
            .default_dtype()
            .shape(&[sequence.cycles as u64, sequence.phases as u64])
            .writer(BufWriter::new(File::create(path)?))
            .write_header_only()?;
        file.write_all(&sequence.levels)?;
        file.flush()
    };
    write().map_err(|error| DataError::io(path, &error))
}
