//! The variants for real GPUs, f16, fusion and the tuner.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ssafl::bench::{Job, Workload, selftest};
use ssafl::kernels::{
    Backbone, Case, Choices, Executor, Gpu, GpuOptions, KernelFamily, Plan, Precision, Target,
    Tuner, Tuning, find_adapter,
};
use ssafl::wgpu::Limits;

/// With every feature and limit that the adapter has.
fn rich(precision: Precision, tuning: KernelFamily) -> Gpu {
    let options = GpuOptions { precision, tuning: Some(tuning), ..GpuOptions::default() };
    Gpu::open(find_adapter(None).unwrap(), options).unwrap()
}

fn passes_selftest(gpu: Gpu) {
    let checks = selftest(&gpu);
    let failed = checks.iter().filter(|check| !check.passed());
    let failed: Vec<_> = failed.map(|check| format!("{}: {:?}", check.name, check.error)).collect();
    assert!(failed.is_empty() && !checks.is_empty(), "{failed:#?}");
}

#[test]
fn every_kind_of_variant_in_f32() {
    passes_selftest(rich(Precision::F32, KernelFamily::Gpu));
}

#[test]
fn every_kind_of_variant_in_f16() {
    passes_selftest(rich(Precision::F16, KernelFamily::Gpu));
}

#[test]
fn the_fused_plan_has_few_dispatches_and_little_traffic() {
    let target = Target {
        buffer: 2 << 30,
        bindings: 10,
        ..Target::plain(KernelFamily::Gpu, &Limits::default())
    };
    for (shape, batch) in [([128, 128], 128), ([3600, 128], 128), ([3000, 128], 7), ([128, 128], 1)]
    {
        for (job, most, traffic) in [(Job::Infer, 40, 1.3), (Job::Train, 300, 8.0)] {
            let graph = Workload { backbone: Backbone::Small, shape, batch }.graph(job).unwrap();
            let plan = Plan::new(&graph, batch, target, &Choices::new()).unwrap();
            let counts = (plan.pieces(), plan.dispatches(batch).len(), plan.traffic());
            assert!(
                counts.0 == 1 && counts.1 <= most && counts.2 <= traffic,
                "{job:?} {shape:?}: {counts:?}"
            );
        }
    }
}

#[test]
fn measured_variants_are_right_and_are_measured_once() {
    static MEASURED: AtomicUsize = AtomicUsize::new(0);
    let case = Case::table().into_iter().find(|case| case.name.starts_with("block")).unwrap();
    let (gpu, cache) = (rich(Precision::F32, KernelFamily::Gpu), tempfile::tempdir().unwrap());
    let tuned = |folder: Option<&std::path::Path>| {
        let count = || _ = MEASURED.fetch_add(1, SeqCst);
        gpu.choosing(Tuner::new(Tuning::Quick, folder.map(Into::into), count))
    };
    let steps = |gpu: &Gpu| gpu.plan(&case.exposed(), case.capacity()).unwrap().steps;
    let (first, cached, resumed) =
        (tuned(Some(cache.path())), tuned(Some(cache.path())), tuned(None));
    crate::table::check(&case, &first);
    resumed.reuse(&first.choices());
    assert_eq!([steps(&cached), steps(&resumed)], [steps(&first), steps(&first)]);
    assert_eq!(MEASURED.load(SeqCst), 1);
}
