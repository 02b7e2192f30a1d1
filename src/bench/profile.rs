//! Where a program's time goes.

use std::any::Any;

use serde::Serialize;

use crate::kernels::{DeviceError, GpuProgram, Program, Time};

const RUNS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Profile {
    pub steps: Vec<StepTime>,
    /// See [`crate::kernels::Plan::traffic`].
    pub traffic: f64,
}

#[derive(Debug, Serialize)]
pub struct StepTime {
    pub layer: String,
    pub kernel: String,
    pub shape: String,
    pub variant: String,
    pub dispatches: usize,
    pub median_us: f64,
    pub bytes: usize,
    pub flops: usize,
}

impl Profile {
    /// The CPU executor has none: it takes a few samples through many layers at a time.
    pub(super) fn of(program: &dyn Program) -> Result<Option<Self>, DeviceError> {
        let Some(program) = (program as &dyn Any).downcast_ref::<GpuProgram>() else {
            return Ok(None);
        };
        let runs = (0..RUNS).map(|_| program.profile()).collect::<Result<Vec<_>, _>>()?;
        let (plan, graph) = (program.plan(), &program.plan().graph);
        let steps = plan.steps.iter().map(|&(index, variant)| {
            let ops = index..index + variant.ops();
            let (cost, dispatches) = program.cost(ops.clone());
            StepTime {
                layer: graph.layer(index).into(),
                kernel: graph.kernel(ops.clone()),
                shape: graph.shapes_of(ops),
                variant: variant.to_string(),
                dispatches,
                median_us: Time::of(runs.iter().map(|run| run[&index]).collect()).micros,
                bytes: cost.bytes(),
                flops: 2 * cost.multiply_adds,
            }
        });
        Ok(Some(Self { steps: steps.collect(), traffic: plan.traffic() }))
    }
}
