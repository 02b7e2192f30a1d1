//! timm's ImageNet weights: fetched once, checked, and adapted to one input channel.

use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use super::download::download;
use crate::error::{Error, Result};
use crate::files;
use crate::kernels::{Backbone, Layout, Weights};

/// The repository, a commit of it, and the SHA-256 of its `model.safetensors` there.
fn published(backbone: Backbone) -> (&'static str, &'static str, &'static str) {
    match backbone {
        Backbone::Small => (
            "mobilenetv3_small_100.lamb_in1k",
            "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
            "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
        ),
        Backbone::Large => (
            "mobilenetv3_large_100.ra_in1k",
            "96f46a1c52932f27492dff66c72378eb99b443a7",
            "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        ),
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// timm's ImageNet weights for a backbone with one input channel. The first call downloads them.
pub fn pretrained(backbone: Backbone) -> Result<Weights> {
    load_backbone(backbone, &pretrained_file(backbone)?)
}

/// The checked copy in the cache, downloaded first if it is missing or damaged.
pub fn pretrained_file(backbone: Backbone) -> Result<PathBuf> {
    let (name, commit, expected) = published(backbone);
    let cache = crate::cache::folder().ok_or_else(|| {
        Error::invalid(
            "this user has no cache folder",
            "set SSAFL_CACHE, or set `weights` to a file",
        )
    })?;
    let path = cache.join(format!("{name}.safetensors"));
    if std::fs::read(&path).is_ok_and(|bytes| sha256(&bytes) == expected) {
        return Ok(path);
    }
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let url =
        format!("{}/timm/{name}/resolve/{commit}/model.safetensors", hub.trim_end_matches('/'));
    let failed = |cause| Error::Download { url: url.clone(), cause };
    let bytes = download(&url).map_err(|error| failed(error.to_string()))?;
    if sha256(&bytes) != expected {
        return Err(failed(format!("its SHA-256 is {}, not {expected}", sha256(&bytes))));
    }
    files::replace(&path, &bytes).map(|()| path)
}

/// The backbone's tensors from a file with timm's names. A stem for colour pictures is summed
/// over its input channels.
pub fn load_backbone(backbone: Backbone, path: &Path) -> Result<Weights> {
    let mut weights = super::file::read(path)?;
    if let Some(stem) = weights.0.get_mut("conv_stem.weight")
        && let [outputs, 3, 3, 3] = stem.shape[..]
    {
        let summed = |filter: &[f32]| {
            std::array::from_fn::<_, 9, _>(|t| filter[t] + filter[9 + t] + filter[18 + t])
        };
        stem.values = stem.values.chunks(27).flat_map(summed).collect();
        stem.shape = vec![outputs, 1, 3, 3];
    }
    let layout = Layout::new(backbone.parameters());
    let weights = layout
        .select(&weights)
        .map_err(|error| Error::at(path, error, "check that the file is for this backbone"))?;
    match weights.first_not_finite() {
        Some(name) => {
            Err(Error::at(path, format!("{name} holds NaN or infinity"), "use another file"))
        }
        None => Ok(weights),
    }
}
