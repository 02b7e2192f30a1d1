//! Finds a plan that a device takes.

use super::candidates::Candidates;
use super::plan::Plan;
use super::variant::Choices;
use crate::kernels::gpu::pipelines::Pipelines;
use crate::kernels::graph::DeviceError;

/// Variants that a driver may refuse for one step before the graph is given up.
const MOST_REFUSALS: usize = 24;

/// Gives `load` one plan after another until it succeeds: with smaller chunks when memory runs out,
/// and with a step's next variant when the driver refuses its shader.
pub fn fit<T>(
    mut plan: Plan,
    pipelines: &Pipelines,
    mut load: impl FnMut(&Plan) -> Result<T, DeviceError>,
) -> Result<T, DeviceError> {
    let mut refused = Vec::new();
    loop {
        let error = match load(&plan) {
            Ok(loaded) => return Ok(loaded),
            Err(error) => error,
        };
        let (graph, mut chunk) = (&plan.graph, plan.chunk);
        let mut choices: Choices = plan.steps.iter().copied().collect();
        let failed = pipelines.refused(&plan.dispatches(plan.capacity));
        match error {
            DeviceError::OutOfMemory(_) if chunk > graph.sample_group() => chunk /= 2,
            DeviceError::Refused(_) if !failed.is_empty() => {
                let candidates = Candidates { graph, target: &plan.target, samples: chunk };
                for op in failed {
                    refused.push((op, choices[&op]));
                    // The best variants are alike, and may all be refused for one cause. So half of the
                    // tries are spread over the rest.
                    let (all, half) =
                        (Vec::from_iter(candidates.unmeasured(op)), MOST_REFUSALS / 2);
                    let spread = all.iter().rev().step_by(all.len().div_ceil(half).max(1));
                    let mut others = all.iter().take(half).chain(spread).copied();
                    let other = others.find(|&variant| !refused.contains(&(op, variant)));
                    choices.insert(op, other.ok_or_else(|| error.clone())?);
                }
            }
            _ => return Err(error),
        }
        plan = Plan::in_chunks(graph, plan.capacity, chunk, plan.target, &choices)?;
    }
}

#[cfg(test)]
mod tests {
    use crate::kernels::*;

    #[test]
    fn a_variant_that_the_driver_refuses_is_dropped() {
        let mut case = Case::new("wide", 64);
        let input = case.input(Shape::new(16, 16, 96)).into();
        let conv = case.layer(input, ConvKind::Pointwise, 96, false, Activation::Relu);
        case.graph.conv(input, conv, Mode::Fixed);
        for tuning in [Tuning::None, Tuning::Quick] {
            // The planner offers variants that need more workgroup memory than this device has.
            let refusing = |kib: u32| {
                let limits = wgpu::Limits {
                    max_compute_workgroup_storage_size: kib << 10,
                    ..Default::default()
                };
                let (family, limits) = (KernelFamily::Gpu, Some(limits));
                let options = GpuOptions { family, tuning, limits, ..GpuOptions::default() };
                let mut gpu = Gpu::open(find_adapter(None).unwrap(), options).unwrap();
                gpu.target_mut().workgroup_memory = 32 << 10;
                let first =
                    Plan::new(&case.exposed(), case.capacity(), *gpu.target(), &Choices::new());
                (gpu.pipelines().refused(&first.unwrap().dispatches(64)) == [0]).then_some(gpu)
            };
            let gpu =
                [16, 12, 10, 8, 7, 6].into_iter().find_map(refusing).expect("a refused variant");
            assert!(case.run(&gpu).unwrap().error(&case.run(&Cpu).unwrap()) < 1e-4);
        }
    }
}
