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

impl Weights {
    /// The f32 tensors of any safetensors file, and its `ssafl` metadata.
    pub fn read(path: &Path) -> Result<(Self, Option<String>)> {
        let bytes =
            std::fs::read(path).map_err(|error| Error::at(path, error, "check the path"))?;
        let damaged = |error| {
            Error::at(
                path,
                format!("not a safetensors file ({error})"),
                "it may be cut short; copy it again",
            )
        };
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        let file = SafeTensors::deserialize(&bytes).map_err(damaged)?;
        let floats =
            file.iter().filter(|(_, view)| view.dtype() == Dtype::F32).map(|(name, view)| {
                let values =
                    view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
                (name.to_owned(), Values { shape: view.shape().to_vec(), values: values.collect() })
            });
        let metadata = header.metadata().as_ref().and_then(|map| map.get(METADATA_KEY)).cloned();
        Ok((Self(floats.collect()), metadata))
    }

    /// Reads a file that [`Self::save`] wrote.
    pub fn load<T: DeserializeOwned>(path: &Path) -> Result<(Self, T)> {
        let (weights, metadata) = Self::read(path)?;
        let foreign = |error| {
            Error::at(
                path,
                format!("not a file of an ssafl run ({error})"),
                "pass the folder that `ssafl train` wrote",
            )
        };
        let metadata: serde_json::Value =
            serde_json::from_str(&metadata.unwrap_or_default()).map_err(foreign)?;
        if metadata["format"] != FORMAT {
            let cause = format!(
                "has format version {}, and this release reads {FORMAT}",
                metadata["format"]
            );
            return Err(Error::at(path, cause, "upgrade ssafl"));
        }
        Ok((weights, serde_json::from_value(metadata).map_err(foreign)?))
    }

    /// Stores the tensors with the format version and the fields of `description`.
    pub fn save(&self, path: &Path, description: &impl Serialize) -> Result<()> {
        let mut metadata = serde_json::json!(description);
        metadata["format"] = FORMAT.into();
        let views = self.0.iter().map(|(name, tensor)| {
            let view = TensorView::new(
                Dtype::F32,
                tensor.shape.clone(),
                bytemuck::cast_slice(&tensor.values),
            );
            (name, view.expect("values fill their shape"))
        });
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), metadata.to_string())]);
        let bytes = safetensors::serialize(views, Some(metadata));
        files::replace(path, &bytes.map_err(|error| Error::at(path, error, "report this"))?)
    }
}
