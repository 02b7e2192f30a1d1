//! `.dat` files: Korean UHF recordings, unless the content shows a Chinese grid file or text.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use super::file::LazyReading;
use super::file::whole;
use super::{grid, text};
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::read_options::TableKind;
use crate::data::{ReadOptions, Reading, Recording, Scale, Sequence};

const PHASES: usize = 128;
const MINUTE: usize = 3600 * PHASES;
/// What a Korean file has beside its minute of levels.
const EXTRA_BYTES: [usize; 3] = [0, 167, 227];

pub fn open(path: &Path, options: &ReadOptions) -> ParseResult<(&'static str, Vec<LazyReading>)> {
    let (file, mut start) = (File::open(path)?, Vec::with_capacity(4096));
    let length = file.metadata()?.len() as usize;
    file.take(4096).read_to_end(&mut start)?;
    let is_text = start.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
        && 4 * start.iter().filter(|byte| byte.is_ascii_digit()).count() > start.len() / 2
        && start.iter().any(|byte| b"\n,;\t ".contains(byte));
    let korean_size = EXTRA_BYTES.iter().any(|extra| length == MINUTE + extra);
    Ok(if grid::claims(&start, length) || (!korean_size && grid::resembles(&start)) {
        ("Chinese grid", grid::open(path, options)?)
    } else if is_text && !korean_size {
        ("text", text::open(path, options)?)
    } else {
        ("Korean UHF", whole(path, options, korean))
    })
}

/// Stated so, or as long as 256 x 256 counts of two or four bytes after a short header.
fn may_be_pattern(length: usize, options: &ReadOptions) -> bool {
    let fits = |size: &usize| length.checked_sub(size << 16).is_some_and(|header| header < 1024);
    options.kind.map_or([2, 4].iter().any(fits), |kind| kind == TableKind::Pattern)
}

fn korean(path: &Path, options: &ReadOptions) -> ParseResult<Reading> {
    let length = fs::metadata(path)?.len() as usize;
    let extra = length.checked_sub(MINUTE).filter(|extra| EXTRA_BYTES.contains(extra));
    let (header, cells) = match (options.header_bytes, extra) {
        // What a stated header leaves of the extra bytes is a trailer.
        (stated, Some(extra)) => (stated.unwrap_or(extra).min(extra), MINUTE),
        _ if may_be_pattern(length, options) => {
            return Err(ParseError::new(
                format!(
                    "its {length} bytes may be a pattern of counts, but only sequences can be read from a Korean .dat file"
                ),
                "export it as CSV",
            ));
        }
        (Some(header), None) if length > header && (length - header).is_multiple_of(PHASES) => {
            (header, length - header)
        }
        _ => {
            return Err(ParseError::new(
                format!(
                    "it has {length} bytes and no Chinese grid header, and a Korean UHF file has 460800, 460967 or 461027"
                ),
                "it may be cut short; only if it holds another number of cycles of 128 bytes, set header_bytes in dataset.toml",
            ));
        }
    };
    limits::check_count("values", cells, limits::VALUES)?;
    let mut levels = fs::read(path)?;
    if levels.len() != length {
        return Err(ParseError::damaged("it changed while it was read"));
    }
    levels.truncate(header + cells);
    levels.drain(..header);
    let sequence = Sequence { cycles: cells / PHASES, phases: PHASES, levels };
    let notes = vec![format!("a header of {header} bytes")];
    Ok(Reading::new(Recording::Sequence(sequence), Some(Scale::LEVELS), notes))
}
