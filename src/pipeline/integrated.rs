//! Whether an integrated GPU is worth using. It shares the CPU's memory and power, and may be slower.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ring::digest::{SHA256, digest};

use crate::bench::{self, Job, Workload};
use crate::error::Result;
use crate::kernels::{Backbone, Cpu, Executor};

/// What default training and diagnosis spend most of their time on.
const WORKLOAD: Workload = Workload { backbone: Backbone::Small, shape: [64, 64], batch: 64 };
const TIME: Duration = Duration::from_millis(100);

/// Times both once for each driver and release, and keeps the answer in the `cache` folder.
pub fn beats_cpu(gpu: &dyn Executor, cache: Option<&Path>) -> Result<bool> {
    let file = cache.map(|folder| answer_file(gpu, folder));
    if let Some(known) = file.as_ref().and_then(|it| std::fs::read_to_string(it).ok()?.parse().ok())
    {
        return Ok(known);
    }
    let rate =
        |executor| bench::model(executor, WORKLOAD, Job::Infer, TIME, false).map(|it| it.per_s);
    let faster = rate(gpu)? > rate(&Cpu)?;
    // Without a cache the next run only measures again.
    let _ = file.map(|file| crate::files::replace(&file, faster.to_string().as_bytes()));
    Ok(faster)
}

fn answer_file(gpu: &dyn Executor, folder: &Path) -> PathBuf {
    let pair = [&gpu.arithmetic(), &Cpu.name(), env!("CARGO_PKG_VERSION")].join("\n");
    folder
        .join("faster-than-cpu")
        .join(hex::encode(&digest(&SHA256, pair.as_bytes()).as_ref()[..8]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_is_kept_and_a_damaged_one_is_measured_again() {
        let cache = tempfile::tempdir().unwrap();
        let (ask, file) =
            (|| beats_cpu(&Cpu, Some(cache.path())).unwrap(), answer_file(&Cpu, cache.path()));
        for kept in [true, false] {
            crate::files::replace(&file, kept.to_string().as_bytes()).unwrap();
            assert_eq!(ask(), kept);
        }
        std::fs::write(&file, "tr").unwrap();
        assert_eq!(ask().to_string(), std::fs::read_to_string(&file).unwrap());
    }
}
