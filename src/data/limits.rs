//! The most that a file may hold. Each is checked before memory is taken for it.

use crate::data::error::{ParseError, ParseResult};

/// Of a file, and of all that it unpacks to.
pub const BYTES: u64 = 1 << 30;
/// In one recording: nearly five hours of 128 phase bins at 60 Hz.
pub const VALUES: usize = 1 << 27;
/// Lines of a table, and so pulses of a list.
pub const ROWS: usize = 1 << 25;
/// Along the phase or the amplitude.
pub const BINS: usize = 2048;
/// Over which a pattern or a pulse list was gathered: three days.
pub const CYCLES: usize = 1 << 24;
/// In one file.
pub const RECORDINGS: usize = 1 << 16;

/// `verb` says how the size is known, as in "unpacks to".
pub fn check_bytes(verb: &str, bytes: u64) -> ParseResult<()> {
    if bytes <= BYTES {
        return Ok(());
    }
    let cause = format!("it {verb} {bytes} bytes, more than the limit of 1 GiB");
    Err(ParseError::new(cause, "save fewer or shorter recordings in each file"))
}

pub fn check_count(what: &str, count: usize, limit: usize) -> ParseResult<()> {
    if count <= limit {
        return Ok(());
    }
    Err(ParseError::new(format!("it has more than {limit} {what}"), "split it into smaller files"))
}
