//! Holds every kernel, and every kind of variant that the device may pick, to the CPU executor.

use std::collections::HashSet;

use itertools::Itertools;

use crate::kernels::{
    Case, Cpu, DeviceError, Gpu, KernelFamily, Menu, Precision, Step, Target, Trial, Variant,
    tolerance,
};

/// So that the kinds spread over many shapes.
const KINDS_OF_ONE_STEP: usize = 2;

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

/// Runs the table's cases whole in f32, and then their steps alone in other variants. In f16 a
/// whole case would only show how rounding flips activations, so every step runs alone.
pub fn selftest(gpu: &Gpu) -> Vec<Check> {
    let (table, tolerance) = (Case::table(), tolerance(gpu));
    let f32 = gpu.target().precision == Precision::F32;
    let whole = if f32 { &table[..] } else { &[] };
    let steps = if f32 && gpu.target().tuning == KernelFamily::Software {
        Vec::new()
    } else {
        kinds(gpu.target(), &table)
    };
    let plans = whole.iter().map(|case| gpu.plan(&case.exposed(), case.capacity()));
    let alone =
        steps.iter().map(|(step, variant)| step.plan(gpu.target(), &step.outline(), *variant));
    gpu.prepare(&plans.chain(alone).flatten().collect_vec());
    let whole = whole.iter().map(|case| {
        let error = case.run(gpu).and_then(|found| Ok(found.error(&case.run(&Cpu)?)));
        Check { name: case.name.clone(), error, tolerance }
    });
    let alone = steps.into_iter().map(|(step, variant)| {
        let name = format!("{} as {variant}", step.outline().name);
        let error = Trial::new(gpu, step, variant).and_then(|mut trial| trial.error());
        Check { name, error, tolerance }
    });
    whole.chain(alone).collect()
}

/// A step for each kind of variant of each kind of op, from the largest cases that offer it.
pub fn kinds<'a>(target: &Target, table: &'a [Case]) -> Vec<(Step<'a>, Variant)> {
    let (mut seen, mut steps) = (HashSet::new(), Vec::new());
    let size = |case: &&Case| case.graph.shapes.iter().map(|shape| shape.words()).sum::<usize>();
    for Case { graph, samples, .. } in table.iter().sorted_by_key(size).rev() {
        let menu = Menu { graph, target, samples: *samples };
        for index in (0..graph.ops.len()).filter(|&index| graph.ops[index].is_layer()) {
            let mut taken = [0; 6];
            for variant in [menu.variants(index), menu.promising_combinations(index)].concat() {
                let step = Step { graph, ops: index..index + variant.ops(), samples: *samples };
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
