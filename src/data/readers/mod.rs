//! One reader for each file format, chosen by the extension.
//!
//! Formats that hold bare numbers give a [`table::Table`]. `layout` decides what a table is, and
//! `amplitudes` turns its values into levels.

mod amplitudes;
mod archive;
mod arrays;
mod dat;
mod decimals;
mod excel;
mod grid;
mod labels;
mod layout;
pub(super) mod limits;
mod matlab;
mod matlab_hdf5;
mod megger;
mod npy;
mod number;
mod omicron;
mod picture;
mod pulse_list;
mod sheet;
mod table;
mod text;

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use super::error::{Checked, ParseError};
use super::{ReadOptions, Reading};
pub use npy::write_npy;
pub(super) use omicron::is_companion;
pub(super) use picture::read_image;
pub(super) use text::Records;

/// One recording of an opened file, read when it is called.
pub(super) type Part = Box<dyn Fn() -> Checked<Reading> + Send + Sync>;

const PICTURES: [&str; 3] = ["png", "jpg", "jpeg"];

/// The recordings in a file, of which there is at least one. Only its headers are read.
pub(super) fn open(path: &Path, form: &ReadOptions) -> Checked<Vec<Part>> {
    check_file(path)?;
    let whole = |read| whole(path, form, read);
    let (format, parts) = match extension(path).as_str() {
        "csv" | "tsv" | "txt" | "tab" | "asc" => ("text", whole(text::read)),
        "npy" => ("NumPy", npy::open(path, form)?),
        "npz" => ("NumPy", npy::open_archive(path, form)?),
        "mat" => ("MATLAB", matlab::open(path, form)?),
        "xlsx" | "xlsm" => ("Excel", excel::open(path, form)?),
        "dat" => dat::open(path, form)?,
        "xml" => ("Megger XML", whole(megger::read)),
        "pd" | "ph" => ("OMICRON", whole(omicron::read)),
        _ if is_picture(path) => ("picture", whole(picture::read)),
        _ => {
            return Err(ParseError::new(
                "only .csv, .tsv, .txt, .npy, .npz, .mat, .xlsx, .dat, .xml, .PD, .png and .jpg \
                 files can be read",
                "save it as one of these; if it is not a recording, move it out of the folder",
            ));
        }
    };
    let offset = form.phase_offset;
    let finish = |part: Part| -> Part {
        Box::new(move || {
            let mut reading = Reading { format, ..part()? };
            if let Some(degrees) = offset {
                reading.recording.turn(degrees);
                reading.notes.push(format!("turned by {degrees}°"));
            }
            Ok(reading)
        })
    };
    Ok(parts.into_iter().map(finish).collect())
}

/// A file of one recording.
fn whole(
    path: &Path,
    form: &ReadOptions,
    read: fn(&Path, &ReadOptions) -> Checked<Reading>,
) -> Vec<Part> {
    let (path, form) = (path.to_owned(), form.clone());
    vec![Box::new(move || read(&path, &form))]
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_picture(path: &Path) -> bool {
    PICTURES.contains(&extension(path).as_str())
}

/// UTF-8, or what a byte-order mark names. A title in another encoding does no harm.
pub(super) fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub(super) fn read_text(path: &Path) -> Checked<String> {
    limits::check_bytes("has", fs::metadata(path)?.len())?;
    Ok(decode_text(&fs::read(path)?).into_owned())
}

fn check_file(path: &Path) -> Checked<()> {
    let metadata = fs::metadata(path)?;
    let refuse = |cause, hint| Err(ParseError::new(cause, hint));
    if metadata.is_dir() {
        fs::read_dir(path)?;
        return refuse(
            "a folder, where a recording was expected",
            "check that it holds recordings",
        );
    }
    if !metadata.is_file() {
        return refuse("not a regular file", "save the recording to a file first");
    }
    if metadata.len() == 0 {
        return refuse("the file is empty", "export or copy it again");
    }
    limits::check_bytes("has", metadata.len())
}
