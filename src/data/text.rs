//! From bytes to text.

use std::borrow::Cow;
use std::fs;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{ParseError, ParseResult};
use super::limits;

const EXAMPLES: &str = "\"windows-1252\" (Western), \"euc-kr\" (Korean), \"gbk\" (Chinese) or \"shift_jis\" (Japanese)";

/// A text encoding, by any of its labels in the WHATWG Encoding Standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TextEncoding(&'static encoding_rs::Encoding);

impl FromStr for TextEncoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        // Windows' own names for these three are not in the standard.
        let standard = match &*label.to_lowercase() {
            "cp949" => "euc-kr",
            "cp936" => "gbk",
            "cp932" => "shift_jis",
            _ => label,
        };
        let found = encoding_rs::Encoding::for_label_no_replacement(standard.as_bytes());
        found.map(Self).ok_or_else(|| format!("{label:?} is not an encoding, as are {EXAMPLES}"))
    }
}

impl TryFrom<String> for TextEncoding {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        label.parse()
    }
}

impl From<TextEncoding> for String {
    fn from(encoding: TextEncoding) -> Self {
        encoding.0.name().into()
    }
}

/// In the encoding that a byte-order mark names, or else the `stated` one, or else UTF-8.
pub(super) fn decode(bytes: &[u8], stated: Option<TextEncoding>) -> ParseResult<Cow<'_, str>> {
    let (text, used, failed) = stated.map_or(encoding_rs::UTF_8, |stated| stated.0).decode(bytes);
    if !failed {
        return Ok(text);
    }
    let line = 1 + text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count();
    Err(ParseError::new(
        format!("line {line} is not in the encoding {}", used.name()),
        format!(
            "in dataset.toml, set encoding to the file's, such as {EXAMPLES}; or save it as UTF-8"
        ),
    ))
}

/// As [`decode`], for the start of a file, which may end within a character.
pub(super) fn decode_start(bytes: &[u8], stated: Option<TextEncoding>) -> Cow<'_, str> {
    stated.map_or(encoding_rs::UTF_8, |stated| stated.0).decode(bytes).0
}

pub(super) fn read_text(path: &Path, stated: Option<TextEncoding>) -> ParseResult<String> {
    limits::check_bytes("has", fs::metadata(path)?.len())?;
    Ok(decode(&fs::read(path)?, stated)?.into_owned())
}
