//! Every case, in both variants, whole and split.

use ssafl::kernels::{Case, Contents, Cpu, Executor, KernelFamily, Op};
use ssafl::wgpu::{Features, Limits};

use crate::oracle::Oracle;
use crate::{GPUS, open, relative_error};

const TOLERANCE: f64 = 1e-4;

/// Compares every tensor and every parameter with the oracle. What the oracle does not write, the
/// guards included, must still be NaN.
pub fn check(case: &Case, executor: &dyn Executor) -> Contents {
    let (found, oracle) = (case.run(executor).unwrap(), Oracle::new(case).run());
    for (tensor, expected) in oracle
        .tensors
        .iter()
        .filter(|(tensor, _)| !case.inputs.contains_key(tensor) && !case.hidden.contains(tensor))
    {
        let mut expected = expected.clone();
        expected.resize(found.tensors[tensor.0].len(), f64::NAN);
        let error = relative_error(&found.tensors[tensor.0], &expected);
        assert!(error <= TOLERANCE, "{}: {tensor:?} is off by {error:e}", case.name);
    }
    for (param_buffer, (found, expected)) in
        found.param_buffers.iter().zip(&oracle.param_buffers).enumerate()
    {
        let error = relative_error(found, expected);
        assert!(
            error <= TOLERANCE,
            "{}: parameter buffer {param_buffer} is off by {error:e}",
            case.name
        );
    }
    found
}

fn whole(executor: &dyn Executor) {
    for case in Case::table().iter().chain(&Case::long_sums()) {
        check(case, executor);
    }
}

/// Bindings of 40 KiB split the larger cases, and 11 workgroups an axis fold their dispatches.
fn split_and_folded(family: KernelFamily) {
    let limits = Limits {
        max_storage_buffer_binding_size: 40 << 10,
        max_compute_workgroups_per_dimension: 11,
        ..Limits::default()
    };
    let gpu = open(family, limits, Features::empty());
    let (mut split, mut folded) = (0, 0);
    for case in Case::table() {
        let plan = gpu.plan(&case.graph, case.capacity()).unwrap();
        if plan.chunk < case.samples {
            check(&case, &gpu);
            split += 1;
            folded += plan
                .submissions(case.samples)
                .concat()
                .iter()
                .filter(|dispatch| dispatch.groups > 11)
                .count();
        }
    }
    assert!(split >= 16 && folded > 0, "{split} cases were split and {folded} dispatches folded");
}

#[test]
fn gpu_family() {
    whole(&GPUS[0]);
}

#[test]
fn software_family() {
    whole(&GPUS[1]);
}

#[test]
fn cpu() {
    whole(&Cpu);
    for case in Case::cpu_paths() {
        check(&case, &Cpu);
    }
}

#[test]
fn cpu_results_do_not_depend_on_the_threads() {
    for case in Case::table().iter().chain(&Case::long_sums()).chain(&Case::cpu_paths()) {
        let [one, five] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let Contents { param_buffers, tensors } = pool.install(|| case.run(&Cpu).unwrap());
            bytemuck::pod_collect_to_vec::<_, u32>(&[param_buffers, tensors].concat().concat())
        });
        assert!(one == five, "{}", case.name);
    }
}

#[test]
fn gpu_family_split_and_folded() {
    split_and_folded(KernelFamily::Gpu);
}

#[test]
fn software_family_split_and_folded() {
    split_and_folded(KernelFamily::Software);
}

/// The oracle follows the backward ops that the graph derived, so those are checked by themselves.
#[test]
fn derived_gradients_match_finite_differences() {
    let mut checked = 0;
    for case in Case::table() {
        let losses = case.graph.ops.iter().find_map(|op| match *op {
            Op::Rowwise { losses, .. } => losses,
            _ => None,
        });
        let Some(losses) = losses else { continue };
        let gradients =
            Oracle::new(&case).run().param_buffers.swap_remove(case.graph.gradients.unwrap().0);
        // A direction through every parameter that has a gradient.
        let direction =
            |at: usize| if gradients[at].is_nan() { 0.0 } else { (at as f64 * 1.7).sin() };
        let loss = |step: f64| {
            let mut oracle = Oracle::new(&case);
            oracle.param_buffers[Case::WEIGHTS.0]
                .iter_mut()
                .enumerate()
                .for_each(|(at, w)| *w += step * direction(at));
            oracle.run().tensors[&losses].iter().step_by(4).sum::<f64>() / case.samples as f64
        };
        let measured = (loss(1e-8) - loss(-1e-8)) / 2e-8;
        let derived: f64 = (0..gradients.len())
            .map(|at| direction(at) * gradients[at])
            .filter(|v| !v.is_nan())
            .sum();
        let allowed = 1e-4 * derived.abs() + 1e-6 * loss(0.0);
        assert!(
            (measured - derived).abs() <= allowed,
            "{}: {measured} against {derived}",
            case.name
        );
        checked += 1;
    }
    assert!(checked >= 28);
}
