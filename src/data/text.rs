//! From bytes to text.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use super::error::ParseResult;
use super::limits;

/// UTF-8, or what a byte-order mark names. A title in another encoding does no harm.
pub(super) fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub(super) fn read_text(path: &Path) -> ParseResult<String> {
    limits::check_bytes("has", fs::metadata(path)?.len())?;
    Ok(decode_text(&fs::read(path)?).into_owned())
}
