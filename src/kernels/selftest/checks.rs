//! Holds every kernel, and every kind of variant that the device may pick, to the CPU executor.

use std::collections::HashSet;

use itertools::Itertools;

use super::case::Case;
use crate::kernels::cpu::Cpu;
use crate::kernels::gpu::device::Gpu;
use crate::kernels::gpu::planner::candidates::Candidates;
use crate::kernels::gpu::planner::plan::Plan;
use crate::kernels::gpu::planner::variant::{Choices, Variant};
use crate::kernels::gpu::target::{KernelFamily, Precision, Target};
use crate::kernels::gpu::tuner::trial::{Subgraph, Trial, tolerance};
use crate::kernels::graph::DeviceError;

/// So that the kinds spread over many shapes.
const KINDS_OF_ONE_STEP: usize = 2;
/// Workgroups on an axis, so few that small dispatches are folded.
const SHORT_AXIS: u32 = 11;

/// One comparison with the CPU executor.
pub struct Check {
    pub name: String,
    /// See [`crate::kernels::Contents::error`].
    pub error: Result<f64, DeviceError>,
    pub tolerance: f64,
}

impl Check {
    pub fn passed(&self) -> bool {
        self.error.as_ref().is_ok_and(|&error| error <= self.tolerance)
    }
}

/// Runs the table's cases whole in f32, then some of them split and folded, and then their steps
/// alone in other variants. In f16 a whole case would only show how rounding flips activations, so
/// every step runs alone.
pub fn selftest(gpu: &Gpu) -> Result<Vec<Check>, DeviceError> {
    let (table, tolerance) = (Case::table(), tolerance(gpu));
    gpu.prepare(&selftest_plans(gpu.target()));
    let check = |name, error| Check { name, error, tolerance };
    let run = |case: &Case, gpu: &Gpu| Ok(case.run(gpu)?.error(&case.run(&Cpu)?));
    let mut checks = Vec::new();
    if gpu.target().precision == Precision::F32 {
        let folded = Case::folded();
        checks.extend(
            table.iter().chain([&folded]).map(|case| check(case.name.clone(), run(case, gpu))),
        );
        let small = gpu.with_limits(wgpu::Limits {
            max_storage_buffer_binding_size: 40 << 10,
            max_compute_workgroups_per_dimension: SHORT_AXIS,
            ..gpu.device().limits()
        })?;
        let split = table.iter().filter_map(|case| {
            let plan = small.plan(&case.exposed(), case.capacity()).ok()?;
            let folds = plan
                .dispatches(case.samples)
                .iter()
                .filter(|it| it.groups > SHORT_AXIS as usize)
                .count();
            let chunks = case.samples.div_ceil(plan.chunk);
            (chunks > 1 || folds > 0).then_some((case, chunks, folds))
        });
        for (case, chunks, folds) in
            split.unique_by(|(case, ..)| (case.name.split(' ').next(), case.graph.frozen_norms))
        {
            checks.push(check(
                format!("{} in {chunks} chunks, with {folds} folded dispatches", case.name),
                run(case, &small),
            ));
        }
    }
    for (step, variant) in kinds(gpu.target(), &table) {
        let name = format!("{} as {variant}", step.outline().name);
        checks
            .push(check(name, Trial::new(gpu, step, variant).and_then(|mut trial| trial.error())));
    }
    Ok(checks)
}

/// The plans of the self-test, but for the split ones.
pub fn selftest_plans(target: &Target) -> Vec<Plan> {
    let table = Case::table();
    let whole = table.iter().filter(|_| target.precision == Precision::F32);
    let whole =
        whole.map(|case| Plan::new(&case.exposed(), case.capacity(), *target, &Choices::new()));
    let alone = kinds(target, &table)
        .into_iter()
        .map(|(step, variant)| step.plan(target, &step.outline(), variant));
    whole.chain(alone).flatten().collect()
}

/// A step for each kind of variant of each kind of op, from the largest cases that offer it.
pub fn kinds<'a>(target: &Target, table: &'a [Case]) -> Vec<(Subgraph<'a>, Variant)> {
    if target.precision == Precision::F32 && target.family == KernelFamily::Software {
        // It has one variant of each op, which the whole cases have run.
        return Vec::new();
    }
    let (mut seen, mut steps) = (HashSet::new(), Vec::new());
    let size = |case: &&Case| case.graph.shapes.iter().map(|shape| shape.words()).sum::<usize>();
    for Case { graph, samples, .. } in table.iter().sorted_by_key(size).rev() {
        let candidates = Candidates { graph, target, samples: *samples };
        for index in (0..graph.ops.len()).filter(|&index| graph.ops[index].is_layer()) {
            let mut taken = [0; 6];
            for variant in
                [candidates.variants(index), candidates.promising_combinations(index)].concat()
            {
                let step = Subgraph { graph, ops: index..index + variant.ops(), samples: *samples };
                if taken[variant.ops()] < KINDS_OF_ONE_STEP
                    && seen.insert((graph.kernel(step.ops.clone()), variant.branches()))
                {
                    taken[variant.ops()] += 1;
                    steps.push((step, variant));
                }
            }
        }
    }
    steps
}
