//! What every format's reader gives for a file.

use std::path::Path;

use crate::data::error::ParseResult;
use crate::data::{ReadOptions, Reading};

/// One recording of an opened file, read when it is called.
pub type LazyReading = Box<dyn Fn() -> ParseResult<Reading> + Send + Sync>;

/// A file of one recording.
pub fn whole(
    path: &Path,
    options: &ReadOptions,
    read: fn(&Path, &ReadOptions) -> ParseResult<Reading>,
) -> Vec<LazyReading> {
    let (path, options) = (path.to_owned(), options.clone());
    vec![Box::new(move || read(&path, &options))]
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
