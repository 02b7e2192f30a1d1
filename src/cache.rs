//! Where downloads and measured kernel choices are kept.

use std::path::PathBuf;

pub fn folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("SSAFL_CACHE").map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("ssafl")))
}
