//! NumPy's `.npy` files.

use std::path::Path;
use std::{fs, io};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use super::table::Table;
use crate::data::{DataError, Result, Sequence};

const SAVE_AGAIN: &str = "save a 2-D array of integers or floats with numpy.save";

pub(super) fn decode(path: &Path, mut bytes: &[u8]) -> Result<Sequence> {
    let header = check_header(bytes).and_then(|()| NpyHeader::from_reader(&mut bytes));
    let header = header.map_err(|error| {
        DataError::at(path, format!("not a usable .npy file: {error}"), SAVE_AGAIN)
    })?;
    let table = table(path, &header)?;
    let number = Number::of(&header.dtype()).ok_or_else(|| {
        let cause = format!("its type {} cannot be read as amplitudes", header.dtype().descr());
        DataError::at(path, cause, SAVE_AGAIN)
    })?;

    let (found, expected) = (bytes.len(), table.cells() * number.size);
    if found != expected {
        let cause = format!("it has {found} bytes of data, but its shape needs {expected}");
        let hint = if found < expected {
            "the file is cut short; export or copy it again"
        } else {
            "save one array a file"
        };
        return Err(DataError::at(path, cause, hint));
    }

    let stored = if (number.kind, number.size) == (TypeChar::Uint, 1) {
        bytes.to_vec()
    } else {
        let values = bytes.chunks_exact(number.size).map(|bytes| number.value(bytes));
        values.enumerate().map(|(at, value)| table.level(path, at, value)).collect::<Result<_>>()?
    };
    Ok(table.sequence(stored))
}

/// Writes cycles x phases of `uint8`, replacing any file at `path`.
pub fn write_npy(path: &Path, sequence: &Sequence) -> Result<()> {
    let encode = || {
        let mut bytes = Vec::new();
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(&[sequence.cycles as u64, sequence.phases as u64])
            .writer(&mut bytes)
            .begin_nd()?;
        writer.extend(sequence.levels.iter().copied())?;
        writer.finish()?;
        Ok(bytes)
    };
    let bytes = encode().map_err(|error: io::Error| {
        DataError::at(path, error.to_string(), "a sequence needs cycles x phases levels")
    })?;
    fs::write(path, bytes).map_err(|error| DataError::io(path, &error))
}

/// npyz trusts a header's length, nesting and shape, so bound them first.
fn check_header(bytes: &[u8]) -> io::Result<()> {
    let (start, length) = match *bytes {
        [0x93, b'N', _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [0x93, b'N', _, _, _, _, _, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return Err(io::Error::other("it does not start with NumPy's signature")),
    };
    let text = bytes[start..].get(..length as usize).filter(|text| text.len() <= 1 << 16);
    let text = text.ok_or_else(|| io::Error::other("its header is cut short or too long"))?;
    let text = String::from_utf8_lossy(text);
    if text.matches(['{', '(', '[']).count() > 2 {
        return Err(io::Error::other("it holds records, not plain numbers"));
    }
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    let size =
        numbers.try_fold(1u64, |size, run| size.checked_mul(run.parse::<u64>().ok()?.max(1)));
    size.map(drop).ok_or_else(|| io::Error::other("its shape is impossibly large"))
}

fn table(path: &Path, header: &NpyHeader) -> Result<Table> {
    let side = |length: u64| usize::try_from(length).unwrap_or(usize::MAX);
    match *header.shape() {
        [ref leading @ .., rows, columns] if leading.iter().all(|&length| length == 1) => {
            Table::new(path, side(rows), side(columns), header.order() == Order::Fortran)
        }
        ref shape => Err(DataError::at(
            path,
            format!("its shape is {shape:?}, but a recording is cycles x phase bins"),
            "save each recording as a 2-D array, such as 3600 x 128, in a file of its own",
        )),
    }
}

/// How one value is stored.
struct Number {
    kind: TypeChar,
    size: usize,
    big_endian: bool,
}

impl Number {
    fn of(dtype: &DType) -> Option<Self> {
        let DType::Plain(plain) = dtype else { return None };
        let (kind, size) = (plain.type_char(), plain.num_bytes()?);
        let known = matches!(
            (kind, size),
            (TypeChar::Uint | TypeChar::Int, 1 | 2 | 4 | 8) | (TypeChar::Float, 2 | 4 | 8)
        );
        known.then_some(Self { kind, size, big_endian: plain.endianness() == Endianness::Big })
    }

    fn value(&self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rfold(0, append)
        };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (TypeChar::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (TypeChar::Float, 4) => f32::from_bits(bits as u32).into(),
            (TypeChar::Float, _) => f64::from_bits(bits),
            (TypeChar::Int, _) => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CYCLES: usize = 600;
    const PHASES: usize = 32;

    fn file(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
        let order = if fortran { "True" } else { "False" };
        let text = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
        [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data]
            .concat()
    }

    fn levels() -> Vec<u8> {
        (0..CYCLES * PHASES).map(|cell| (cell % 127) as u8).collect()
    }

    fn decoded(bytes: &[u8]) -> Sequence {
        decode(Path::new("a.npy"), bytes).unwrap()
    }

    fn refusal(bytes: &[u8]) -> String {
        decode(Path::new("a.npy"), bytes).unwrap_err().to_string()
    }

    #[test]
    fn every_numeric_type_gives_the_same_levels() {
        let check = |descr, encode: fn(u8) -> Vec<u8>| {
            let data: Vec<u8> = levels().into_iter().flat_map(encode).collect();
            assert!(decoded(&file(descr, false, "(600, 32)", &data)).levels == levels(), "{descr}");
        };
        check("'|i1'", |level| vec![level]);
        check("'>u2'", |level| u16::from(level).to_be_bytes().into());
        check("'<i4'", |level| i32::from(level).to_le_bytes().into());
        check("'>i8'", |level| i64::from(level).to_be_bytes().into());
        check("'>f4'", |level| f32::from(level).to_be_bytes().into());
        check("'<f8'", |level| f64::from(level).to_le_bytes().into());
        let half = Number { kind: TypeChar::Float, size: 2, big_endian: false };
        assert_eq!(
            [0, 0x3800, 0x5bf8, 0xc000].map(|bits: u16| half.value(&bits.to_le_bytes())),
            [0.0, 0.5, 255.0, -2.0]
        );
    }

    #[test]
    fn every_order_and_orientation_gives_the_same_sequence() {
        let by_cycle = levels();
        let by_phase: Vec<u8> = (0..PHASES)
            .flat_map(|phase| by_cycle[phase..].iter().step_by(PHASES))
            .copied()
            .collect();
        let expected = Sequence { cycles: CYCLES, phases: PHASES, levels: levels() };
        for (fortran, shape, data) in [
            (false, "(1, 1, 600, 32)", &by_cycle),
            (false, "(32, 600)", &by_phase),
            (true, "(1, 600, 32)", &by_phase),
            (true, "(32, 600)", &by_cycle),
        ] {
            assert!(decoded(&file("'|u1'", fortran, shape, data)) == expected, "{fortran} {shape}");
        }
    }

    #[test]
    fn a_value_that_is_no_level_is_refused_with_its_place() {
        for (value, fortran, cause, hint) in [
            (0.5f32, false, "[2, 6] is 0.5", "by 255"),
            (-62.0, true, "[70, 0] is -62.0", "dBm"),
            (256.0, false, "[2, 6] is 256.0", "full range"),
            (f32::NAN, false, "[2, 6] is NaN", "write 0"),
        ] {
            let mut data = vec![0; 4 * CYCLES * PHASES];
            data[4 * 70..4 * 71].copy_from_slice(&value.to_le_bytes());
            let message = refusal(&file("'<f4'", fortran, "(600, 32)", &data));
            assert!(message.contains(cause) && message.contains(hint), "{message}");
        }
        let negative = file("'|i1'", false, "(600, 32)", &[0xff; CYCLES * PHASES]);
        assert!(refusal(&negative).contains("is -1.0"));
    }

    #[test]
    fn other_shapes_and_types_are_refused_with_the_cause() {
        for (descr, shape, cause) in [
            ("'|u1'", "(64, 64)", "could be a pattern"),
            ("'|u1'", "(256, 128)", "could be a pattern"),
            ("'|u1'", "(800, 800)", "could be a pattern"),
            ("'|u1'", "(20, 7680)", "is not a sequence"),
            ("'|u1'", "(0, 128)", "is not a sequence"),
            ("'|u1'", "(460800,)", "shape is [460800]"),
            ("'|u1'", "(5, 3600, 128)", "a file of its own"),
            ("'|u1'", "(4000000000, 128)", "more than 16777216"),
            ("'|u1'", "(99999999999, 99999999999)", "impossibly large"),
            ("'|b1'", "(600, 32)", "as amplitudes"),
            ("'<c8'", "(600, 32)", "as amplitudes"),
            ("[('a', '<f4')]", "(600, 32)", "records"),
        ] {
            let message = refusal(&file(descr, false, shape, &[]));
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_file_cut_anywhere_or_run_on_is_refused() {
        let whole = file("'|u1'", false, "(600, 32)", &levels());
        for length in 0..100 {
            assert!(refusal(&whole[..length]).contains("\nhint: "));
        }
        assert!(refusal(&whole[..whole.len() - 1]).contains("19199 bytes"));
        assert!(refusal(&whole.repeat(2)).contains("one array a file"));
    }
}
