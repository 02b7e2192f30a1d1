//! MATLAB's `.mat` files of version 7.3, which are HDF5 files.

use std::path::Path;

use hdf5_reader::{ByteOrder, Datatype, Hdf5File, OpenOptions};

use super::arrays::Array;
use super::number::{Class, Number};
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;

/// MATLAB's own chunks are about 64 KiB.
const CHUNK_BYTES: usize = 64 << 20;

fn damaged(error: impl std::fmt::Display) -> ParseError {
    ParseError::damaged(format!("not a usable version 7.3 MAT-file: {error}"))
}

pub fn variables(path: &Path) -> ParseResult<Vec<Array>> {
    let options = OpenOptions::default()
        .with_chunk_cache_bytes(0)
        .with_max_chunk_bytes(CHUNK_BYTES)
        .with_max_read_bytes(limits::BYTES as usize);
    let file = Hdf5File::open_with_options(path, options).map_err(damaged)?;
    let mut arrays = Vec::new();
    for dataset in file.root_group().and_then(|root| root.datasets()).map_err(damaged)? {
        let (class, size, order) = match *dataset.dtype() {
            Datatype::FloatingPoint { size, byte_order } => (Class::Float, size, byte_order),
            Datatype::FixedPoint { size, signed: true, byte_order } => {
                (Class::Signed, size, byte_order)
            }
            Datatype::FixedPoint { size, byte_order, .. } => (Class::Unsigned, size, byte_order),
            _ => continue,
        };
        // Text, logical values, objects and empty arrays are stored as integers too.
        let marks = ["MATLAB_int_decode", "MATLAB_object_decode", "MATLAB_empty"];
        let plain = marks.iter().all(|mark| dataset.attribute(mark).is_err());
        let number = Number::new(class, size.into(), order == ByteOrder::BigEndian);
        let Some(number) = number.filter(|_| plain) else { continue };
        // HDF5 lists the axes in reverse.
        let shape: Vec<_> = dataset.shape().iter().rev().copied().collect();
        let name = dataset.name().trim_start_matches('/').to_owned();
        let load = Box::new(move || dataset.read_raw_bytes().map_err(damaged));
        arrays.push(Array::new(name, &shape, true, number, load)?);
    }
    Ok(arrays)
}
