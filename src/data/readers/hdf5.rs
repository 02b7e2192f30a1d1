//! HDF5 files: plain ones, and MATLAB's `.mat` files of version 7.3.

use std::collections::HashSet;
use std::path::Path;

use hdf5_reader::{ByteOrder, Dataset, Datatype, Hdf5File, OpenOptions};

use super::arrays::{self, Array};
use super::file::LazyReading;
use super::number::{Class, Number};
use crate::data::error::{ParseError, ParseResult};
use crate::data::read_options::StackAxis;
use crate::data::{ReadOptions, limits};

/// MATLAB's own chunks are about 64 KiB.
const CHUNK_BYTES: usize = 64 << 20;

fn damaged(error: impl std::fmt::Display) -> ParseError {
    ParseError::damaged(format!("not a usable HDF5 file: {error}"))
}

pub fn open(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    arrays::parts(variables(path, false)?, Some(StackAxis::First), options)
}

/// The arrays of all groups. MATLAB stores a struct as a group.
pub fn variables(path: &Path, is_matlab: bool) -> ParseResult<Vec<Array>> {
    let options = OpenOptions::default()
        .with_chunk_cache_bytes(0)
        .with_max_chunk_bytes(CHUNK_BYTES)
        .with_max_read_bytes(limits::BYTES as usize);
    let file = Hdf5File::open_with_options(path, options).map_err(damaged)?;
    let (mut arrays, mut seen) = (Vec::new(), HashSet::new());
    let mut groups = vec![(String::new(), file.root_group().map_err(damaged)?)];
    while let Some((prefix, group)) = groups.pop() {
        // Links can lead back to a group.
        if !seen.insert(group.address()) {
            continue;
        }
        let (inner, datasets) = group.members().map_err(damaged)?;
        let named = |name: &str| format!("{prefix}{}", name.rsplit('/').next().unwrap_or(name));
        for dataset in datasets {
            arrays.extend(array(named(dataset.name()), dataset, is_matlab)?);
        }
        limits::check_count(
            "variables",
            arrays.len() + groups.len() + seen.len(),
            limits::RECORDINGS,
        )?;
        let separator = if is_matlab { '.' } else { '/' };
        let inner = inner.into_iter().rev().map(|group| (named(group.name()), group));
        // MATLAB keeps the contents of cells and objects in `#refs#` and `#subsystem#`.
        let inner = inner.filter(|(name, _)| !name.starts_with('#') && name.len() < 1024);
        groups.extend(inner.map(|(name, group)| (format!("{name}{separator}"), group)));
    }
    Ok(arrays)
}

fn array(name: String, dataset: Dataset, is_matlab: bool) -> ParseResult<Option<Array>> {
    let (class, size, order) = match *dataset.dtype() {
        Datatype::FloatingPoint { size, byte_order } => (Class::Float, size, byte_order),
        Datatype::FixedPoint { size, signed: true, byte_order } => {
            (Class::Signed, size, byte_order)
        }
        Datatype::FixedPoint { size, byte_order, .. } => (Class::Unsigned, size, byte_order),
        _ => return Ok(None),
    };
    // MATLAB stores text, logical values, objects and empty arrays as integers too.
    let marks = ["MATLAB_int_decode", "MATLAB_object_decode", "MATLAB_empty"];
    let plain = marks.iter().all(|mark| dataset.attribute(mark).is_err());
    let number = Number::new(class, size.into(), order == ByteOrder::BigEndian);
    let Some(number) = number.filter(|_| plain) else { return Ok(None) };
    let mut shape = dataset.shape().to_vec();
    if is_matlab {
        shape.reverse();
    }
    let load = Box::new(move || dataset.read_raw_bytes().map_err(damaged));
    Array::new(name, &shape, is_matlab, number, load).map(Some)
}
