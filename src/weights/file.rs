//! Weights as safetensors files.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use half::f16;
use half::slice::HalfFloatSliceExt;
use itertools::Itertools;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::files;
use crate::kernels::{Values, Weights};

/// Raised whenever a stored model or checkpoint changes its meaning.
const FORMAT: u32 = 1;
const METADATA_KEY: &str = "ssafl";
/// How the metadata begins, before eight hexadecimal digits. The first release wrote no checksum.
const CHECKSUM: &str = r#"{"checksum":""#;

/// The CRC-32 of `text`, and of each tensor's name, type, shape and bytes, by name.
fn checksum<'a>(text: &str, tensors: impl Iterator<Item = (&'a str, TensorView<'a>)>) -> String {
    let mut sum = crc32fast::Hasher::new();
    sum.update(text.as_bytes());
    for (name, view) in tensors.sorted_by_key(|&(name, _)| name) {
        sum.update(format!("{name} {} {}", view.dtype(), view.shape().iter().join(",")).as_bytes());
        sum.update(view.data());
    }
    format!("{:08x}", sum.finalize())
}

/// The f32 and f16 tensors of any safetensors file.
pub fn read(path: &Path) -> Result<Weights> {
    Ok(parse(&files::read(path)?, path)?.0)
}

/// Whether the file can be read, and matches its checksum if it has one.
pub(crate) fn is_whole(path: &Path) -> bool {
    std::fs::read(path).is_ok_and(|bytes| open(&bytes, path).is_ok())
}

/// The tensors of a file, which errors call `path`, and its metadata without the checksum.
fn open<'a>(bytes: &'a [u8], path: &Path) -> Result<(SafeTensors<'a>, Option<String>)> {
    let damaged = |error| {
        let cause = format!("is not a safetensors file ({error})");
        Error::at(path, cause, "it may be cut short; copy it again")
    };
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let metadata = header.metadata().as_ref().and_then(|map| map.get(METADATA_KEY));
    let Some(checked) = metadata.and_then(|text| text.strip_prefix(CHECKSUM)) else {
        return Ok((file, metadata.cloned()));
    };
    let (stated, rest) = checked.split_once("\",").unwrap_or_default();
    let text = format!("{{{rest}");
    if stated != checksum(&text, file.iter()) {
        let hint =
            "copy it again or restore it from a backup; else train again with `Start::Overwrite`";
        return Err(Error::at(path, "is damaged: its content does not match its checksum", hint));
    }
    Ok((file, Some(text)))
}

fn parse(bytes: &[u8], path: &Path) -> Result<(Weights, Option<String>)> {
    let (file, metadata) = open(bytes, path)?;
    let floats = file.iter().filter_map(|(name, view)| {
        let (singles, halves) = (view.data().as_chunks().0, view.data().as_chunks().0);
        let values = match view.dtype() {
            Dtype::F32 => singles.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            Dtype::F16 => {
                let halves: Vec<_> =
                    halves.iter().map(|&bytes| f16::from_le_bytes(bytes)).collect();
                let mut values = vec![0.0; halves.len()];
                halves.convert_to_f32_slice(&mut values);
                values
            }
            _ => return None,
        };
        Some((name.to_owned(), Values { shape: view.shape().to_vec(), values }))
    });
    Ok((Weights(floats.collect()), metadata))
}

/// The tensors and the description of a file that [`save`] wrote, such as a run's model.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<(Weights, T)> {
    from_bytes(&files::read(path)?, path)
}

/// As [`load`], for a file that is in memory.
pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8], path: &Path) -> Result<(Weights, T)> {
    let (weights, metadata) = parse(bytes, path)?;
    let foreign = |error| {
        let cause = format!("is not a file of an ssafl run ({error})");
        Error::at(path, cause, "use the folder that training wrote")
    };
    let metadata: serde_json::Value =
        serde_json::from_str(&metadata.unwrap_or_default()).map_err(foreign)?;
    let format = &metadata["format"];
    if format != FORMAT {
        let cause = format!("has format version {format}, and this release reads {FORMAT}");
        return Err(Error::at(path, cause, "upgrade ssafl"));
    }
    Ok((weights, serde_json::from_value(metadata).map_err(foreign)?))
}

/// Stores the tensors with a checksum, the format version and the fields of `description`, which
/// may be `()`.
pub fn save(path: &Path, weights: &Weights, description: &impl Serialize) -> Result<()> {
    files::replace_by(path, |out| write(weights, description, Dtype::F32, out))
}

/// What [`save`] would write.
pub(crate) fn to_bytes(weights: &Weights, description: &impl Serialize) -> Vec<u8> {
    file(weights, description, Dtype::F32)
}

/// What [`save`] would write, in 16-bit floats.
pub(crate) fn f16_file(weights: &Weights, description: &impl Serialize) -> Vec<u8> {
    file(weights, description, Dtype::F16)
}

/// The weights as [`f16_file`] keeps them.
pub(crate) fn rounded_to_f16(mut weights: Weights) -> Weights {
    let values = weights.0.values_mut().flat_map(|tensor| &mut tensor.values);
    values.for_each(|value| *value = f16::from_f32(*value).into());
    weights
}

fn file(weights: &Weights, description: &impl Serialize, kind: Dtype) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(weights, description, kind, &mut bytes).expect("memory takes it");
    bytes
}

/// `safetensors::serialize` would first make a second copy, and a checkpoint can fill the memory.
fn write(
    weights: &Weights,
    description: &impl Serialize,
    kind: Dtype,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut metadata = serde_json::json!(description);
    metadata["format"] = FORMAT.into();
    let bytes = weights.0.values().map(|Values { values, .. }| match kind {
        Dtype::F16 => values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
        _ => Cow::Borrowed(bytemuck::cast_slice(values)),
    });
    let bytes: Vec<_> = bytes.collect();
    let views = weights.0.iter().zip(&bytes).map(|((name, tensor), bytes)| {
        let view = TensorView::new(kind, tensor.shape.clone(), bytes);
        (name.as_str(), view.expect("values fill their shape"))
    });
    let text = metadata.to_string();
    let text = format!("{CHECKSUM}{}\",{}", checksum(&text, views.clone()), &text[1..]);
    let metadata = HashMap::from([(METADATA_KEY.to_owned(), text)]);
    let mut end = 0;
    let places = views.map(|(name, view)| {
        let start = end;
        end += view.data().len();
        let place =
            TensorInfo { dtype: kind, shape: view.shape().into(), data_offsets: (start, end) };
        (name.to_owned(), place)
    });
    let header =
        Metadata::new(Some(metadata), places.collect()).expect("the tensors lie end to end");
    let mut header = serde_json::to_vec(&header)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    bytes.iter().try_for_each(|tensor| out.write_all(tensor))
}
