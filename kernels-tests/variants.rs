//! The variants for real GPUs, f16, fusion and the tuner.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ssafl::kernels::*;
use ssafl::wgpu::Limits;

/// With every feature and limit that the adapter has.
fn rich(precision: Precision, family: KernelFamily) -> Gpu {
    let options = GpuOptions { precision, family, ..GpuOptions::default() };
    Gpu::open(find_adapter(None).unwrap(), options).unwrap()
}

fn passes_selftest(gpu: Gpu) {
    let checks = selftest(&gpu).unwrap();
    let failed = checks.iter().filter(|check| !check.passed());
    let failed: Vec<_> = failed.map(|check| format!("{}: {:?}", check.name, check.error)).collect();
    assert!(failed.is_empty() && !checks.is_empty(), "{failed:#?}");
    let covers = |word| checks.iter().any(|check| check.name.contains(word));
    assert!(gpu.target().precision == Precision::F16 || covers("65,537") && covers("in 2 chunks"));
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
        let network = Network::mobilenet(Backbone::Small, shape, 5);
        let infer = network.inference(Objective::CrossEntropy).unwrap().graph;
        let train = network.training(Objective::CrossEntropy).unwrap().graph;
        let frozen = Graph { frozen_norms: true, ..train.clone() };
        for (graph, most, traffic) in [(infer, 40, 1.3), (train, 300, 8.0), (frozen, 150, 7.0)] {
            let plan = Plan::new(&graph, batch, target, &Choices::new()).unwrap();
            let counts = (plan.chunks(), plan.dispatches(batch).len(), plan.traffic());
            assert!(
                counts.0 == 1 && counts.1 <= most && counts.2 <= traffic,
                "{shape:?}: {counts:?}"
            );
        }
    }
}

#[test]
fn measured_variants_are_right_and_are_measured_once() {
    static MEASURED: AtomicUsize = AtomicUsize::new(0);
    let case = Case::table().into_iter().find(|case| case.name.starts_with("block")).unwrap();
    let cache = tempfile::tempdir().unwrap();
    let tuned = |cache: Option<&std::path::Path>| {
        let (family, tuning, cache) = (KernelFamily::Gpu, Tuning::Quick, cache.map(Into::into));
        let options = GpuOptions {
            family,
            tuning,
            cache,
            on_tuning: Some(|| _ = MEASURED.fetch_add(1, SeqCst)),
            ..GpuOptions::default()
        };
        Gpu::open(find_adapter(None).unwrap(), options).unwrap()
    };
    let steps = |gpu: &Gpu| gpu.plan(&case.exposed(), case.capacity()).unwrap().steps;
    let first = tuned(Some(cache.path()));
    crate::table::check(&case, &first);
    let (cached, resumed) = (tuned(Some(cache.path())), tuned(None));
    resumed.reuse(&first.choices());
    assert_eq!([steps(&cached), steps(&resumed)], [steps(&first), steps(&first)]);
    // Measurements belong to steps, so a graph that shares them all needs none.
    let mut shorter = case.exposed();
    shorter.ops.truncate(9);
    cached.plan(&shorter, case.capacity()).unwrap();
    assert_eq!(MEASURED.load(SeqCst), 1);
}

#[test]
fn a_plan_that_exceeds_the_memory_runs_in_smaller_chunks() {
    let mut case = Case::table().into_iter().find(|case| case.name == "separable 45x38").unwrap();
    let last = case.graph.ops.last().unwrap().output();
    case.hidden =
        case.graph.ops.iter().flat_map(Op::output).filter(|&it| Some(it) != last).collect();
    let family = KernelFamily::Software;
    let whole = rich(Precision::F32, family).plan(&case.exposed(), case.capacity()).unwrap();
    let within = |bytes: usize| {
        let options = GpuOptions { family, memory: Some(bytes as u64), ..GpuOptions::default() };
        Gpu::open(find_adapter(None).unwrap(), options).unwrap()
    };
    crate::table::check(&case, &within(whole.buffers.iter().sum::<usize>() * 3 / 4));
    assert!(matches!(case.run(&within(20_000)), Err(DeviceError::OutOfMemory(_))));
}

#[test]
fn auto_tunes_a_long_job_and_not_a_short_one() {
    let case = Case::table().into_iter().find(|case| case.name == "regression").unwrap();
    let options =
        GpuOptions { family: KernelFamily::Gpu, tuning: Tuning::Auto, ..GpuOptions::default() };
    let gpu = Gpu::open(find_adapter(None).unwrap(), options).unwrap();
    for (values, tunes) in [(1e9, false), (1e12, true)] {
        gpu.expect_work(values);
        gpu.plan(&case.exposed(), case.capacity()).unwrap();
        assert_eq!(!gpu.choices().is_empty(), tunes);
    }
}
