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
                    let mut others = candidates.unmeasured(op).take(MOST_REFUSALS);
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
            let (family, limits) = (KernelFamily::Gpu, Some(wgpu::Limits::default()));
            let options = GpuOptions { family, tuning, limits, ..GpuOptions::default() };
            let mut gpu = Gpu::open(find_adapter(None).unwrap(), options).unwrap();
            // The planner now offers variants that need more than the device has.
            gpu.target_mut().workgroup_memory = 24 << 10;
            let first = Plan::new(&case.exposed(), case.capacity(), *gpu.target(), &Choices::new());
            assert_eq!(gpu.pipelines().refused(&first.unwrap().dispatches(64)), [0]);
            assert!(case.run(&gpu).unwrap().error(&case.run(&Cpu).unwrap()) < 1e-4);
        }
    }
}
