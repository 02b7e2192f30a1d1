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
mod file;
mod grid;
mod hdf5;
mod labels;
mod layout;
mod matlab;
mod megger;
mod npy;
mod number;
mod omicron;
mod picture;
mod pulse_list;
mod sheet;
mod table;
mod text;
mod waveform;

use std::fs;
use std::path::Path;

use super::error::{ParseError, ParseResult};
use super::{ReadOptions, Reading, limits};
pub(super) use file::LazyReading;
use file::{extension, whole};
pub use npy::write_npy;
pub(super) use omicron::is_companion;
pub(super) use picture::read_image;
pub(super) use text::Records;

/// What a file's extension says that it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Npy,
    Npz,
    Matlab,
    Hdf5,
    Excel,
    Dat,
    Megger,
    Omicron,
    Picture,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match extension(path).as_str() {
            "csv" | "tsv" | "txt" | "tab" | "asc" => Self::Text,
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "mat" => Self::Matlab,
            "h5" | "hdf5" | "hdf" => Self::Hdf5,
            "xlsx" | "xlsm" => Self::Excel,
            "dat" => Self::Dat,
            "xml" => Self::Megger,
            "pd" | "ph" => Self::Omicron,
            "png" | "jpg" | "jpeg" | "bmp" | "tif" | "tiff" => Self::Picture,
            _ => return None,
        })
    }
}

/// The recordings in a file, of which there is at least one. Only its headers are read, unless
/// it may have channels.
pub(super) fn open(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    check_file(path)?;
    let whole = |read| whole(path, options, read);
    let Some(format) = Format::of(path) else {
        return Err(ParseError::new(
            "only .csv, .tsv, .txt, .npy, .npz, .mat, .h5, .xlsx, .dat, .xml, .PD, .png, .jpg, \
             .bmp and .tif files can be read",
            "save it as one of these; if it is not a recording, move it out of the folder",
        ));
    };
    let (format, parts) = match format {
        Format::Text => ("text", text::open(path, options)?),
        Format::Npy => ("NumPy", npy::open(path, options)?),
        Format::Npz => ("NumPy", npy::open_archive(path, options)?),
        Format::Matlab => ("MATLAB", matlab::open(path, options)?),
        Format::Hdf5 => ("HDF5", hdf5::open(path, options)?),
        Format::Excel => ("Excel", excel::open(path, options)?),
        Format::Dat => dat::open(path, options)?,
        Format::Megger => ("Megger XML", whole(megger::read)),
        Format::Omicron => ("OMICRON", whole(omicron::read)),
        Format::Picture => ("picture", whole(picture::read)),
    };
    let ReadOptions { phase_offset: offset, cycles, mains_hz, .. } = *options;
    let finish = |part: LazyReading| -> LazyReading {
        Box::new(move || {
            let mut reading = Reading { format, ..part()? };
            (reading.cycles, reading.mains_hz) =
                (reading.cycles.or(cycles), reading.mains_hz.or(mains_hz));
            if let Some(degrees) = offset {
                reading.recording.turn(degrees);
                reading.notes.push(format!("turned by {degrees}°"));
            }
            Ok(reading)
        })
    };
    Ok(parts.into_iter().map(finish).collect())
}

pub(super) fn is_picture(path: &Path) -> bool {
    Format::of(path) == Some(Format::Picture)
}

fn check_file(path: &Path) -> ParseResult<()> {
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
