//! The kernels against a plain f64 oracle, and whole networks against PyTorch.

mod api;
mod augmentation;
mod networks;
mod oracle;
mod portability;
mod table;
mod traps;
mod variants;

use std::sync::LazyLock;

use ssafl::kernels::{Cpu, Executor, Gpu, GpuOptions, KernelFamily, find_adapter};
use ssafl::wgpu::{Features, Limits};

const FAMILIES: [KernelFamily; 2] = [KernelFamily::Gpu, KernelFamily::Software];

fn open(family: KernelFamily, limits: Limits, features: Features) -> Gpu {
    let options = GpuOptions {
        family,
        limits: Some(limits),
        features: Some(features),
        ..GpuOptions::default()
    };
    Gpu::open(find_adapter(None).unwrap(), options).unwrap()
}

/// One device for each variant, with WebGPU's default limits. The software family moves pairs
/// where it can; the tests of split batches run it without.
static GPUS: LazyLock<[Gpu; 2]> = LazyLock::new(|| {
    FAMILIES.map(|family| open(family, Limits::default(), Features::SHADER_INT64))
});

fn executors() -> [&'static dyn Executor; 3] {
    [&GPUS[0], &GPUS[1], &Cpu]
}

/// The largest difference as a share of the largest expected value. NaN must match NaN.
fn relative_error(found: &[f32], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let scale = expected.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    let error = |(&found, &expected): (&f32, &f64)| match (found.is_nan(), expected.is_nan()) {
        (true, true) => 0.0,
        (false, false) => (f64::from(found) - expected).abs() / scale,
        _ => f64::INFINITY,
    };
    found.iter().zip(expected).map(error).fold(0.0, f64::max)
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}
