//! Weights as safetensors files.

use std::collections::HashMap;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::files;
use crate::kernels::{Values, Weights};

/// Raised whenever a stored model or checkpoint changes its meaning.
const FORMAT: u32 = 1;
const METADATA_KEY: &str = "ssafl";

/// The f32 tensors of any safetensors file.
pub fn read(path: &Path) -> Result<Weights> {
    Ok(read_with_metadata(path)?.0)
}

fn read_with_metadata(path: &Path) -> Result<(Weights, Option<String>)> {
    let bytes = files::read(path)?;
    let damaged = |error| {
        let cause = format!("is not a safetensors file ({error})");
        Error::at(path, cause, "it may be cut short; copy it again")
    };
    let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
    let file = SafeTensors::deserialize(&bytes).map_err(damaged)?;
    let floats = file.iter().filter(|(_, view)| view.dtype() == Dtype::F32).map(|(name, view)| {
        let values = view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        (name.to_owned(), Values { shape: view.shape().to_vec(), values: values.collect() })
    });
    let metadata = header.metadata().as_ref().and_then(|map| map.get(METADATA_KEY)).cloned();
    Ok((Weights(floats.collect()), metadata))
}

/// The tensors and the description of a file that [`save`] wrote, such as a run's model.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<(Weights, T)> {
    let (weights, metadata) = read_with_metadata(path)?;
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

/// Stores the tensors with the format version and the fields of `description`, which may be `()`.
pub fn save(path: &Path, weights: &Weights, description: &impl Serialize) -> Result<()> {
    let mut metadata = serde_json::json!(description);
    metadata["format"] = FORMAT.into();
    let views = weights.0.iter().map(|(name, Values { shape, values })| {
        let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
        (name, view.expect("values fill their shape"))
    });
    let metadata = HashMap::from([(METADATA_KEY.to_owned(), metadata.to_string())]);
    let bytes = safetensors::serialize(views, Some(metadata));
    files::replace(path, &bytes.map_err(|error| Error::at(path, error, "report this"))?)
}
