//! A few ops by themselves on a device, to check and to time in one variant after another.

use std::ops::Range;

use crate::kernels::cpu::Cpu;
use crate::kernels::gpu::device::Gpu;
use crate::kernels::gpu::device::timer::Time;
use crate::kernels::gpu::dispatch::Cost;
use crate::kernels::gpu::planner::plan::Plan;
use crate::kernels::gpu::planner::variant::{Choices, Variant};
use crate::kernels::gpu::program::GpuProgram;
use crate::kernels::gpu::target::{Precision, Target};
use crate::kernels::graph::{Array, DeviceError, Graph, Program, Tensor};
use crate::kernels::selftest::{Case, Contents};

/// A check takes at least two samples, and more while their widest tensor stays below this.
const CHECKED_FLOATS: usize = 1 << 16;

/// Some ops of a graph, on batches of `samples`.
#[derive(Clone)]
pub struct Subgraph<'a> {
    pub graph: &'a Graph,
    pub ops: Range<usize>,
    pub samples: usize,
}

impl Subgraph<'_> {
    /// The step without contents: equal for equal layers.
    pub fn outline(&self) -> Case {
        Case::subgraph(self.graph, self.ops.clone(), 0)
    }

    pub fn plan(
        &self,
        target: &Target,
        case: &Case,
        variant: Variant,
    ) -> Result<Plan, DeviceError> {
        let choices = Choices::from([(case.prologue, variant)]);
        let plan = Plan::new(&case.exposed(), self.samples, *target, &choices)?;
        if plan.steps.contains(&(case.prologue, variant)) && plan.chunks() == 1 {
            return Ok(plan);
        }
        Err(DeviceError::TooLarge(format!("{} as {variant} in one chunk", case.name)))
    }
}

pub struct Trial<'a> {
    gpu: &'a Gpu,
    step: Subgraph<'a>,
    pub case: Case,
    param_buffers: Vec<Array>,
    program: GpuProgram,
    expected: Option<Contents>,
    /// Whether every sample of the batch holds values.
    filled: bool,
}

impl<'a> Trial<'a> {
    pub fn new(gpu: &'a Gpu, step: Subgraph<'a>, variant: Variant) -> Result<Self, DeviceError> {
        let widest = step.outline().graph.shapes.iter().map(|shape| shape.words()).max();
        let pairs = (CHECKED_FLOATS / 2 / widest.unwrap_or(CHECKED_FLOATS)).max(1);
        let mut case = Case::subgraph(step.graph, step.ops.clone(), step.samples.min(2 * pairs));
        case.guard_samples = usize::from(case.samples < step.samples);
        let param_buffers = case.upload(gpu)?;
        let program = GpuProgram::new(
            gpu,
            step.plan(gpu.target(), &case, variant)?,
            &param_buffers.iter().collect::<Vec<_>>(),
        )?;
        Ok(Self { gpu, step, case, param_buffers, program, expected: None, filled: false })
    }

    pub fn switch(&mut self, variant: Variant) -> Result<(), DeviceError> {
        if self.program.plan().steps.contains(&(self.case.prologue, variant)) {
            return Ok(());
        }
        self.program.replan(self.step.plan(self.gpu.target(), &self.case, variant)?)
    }

    /// How far the variant's results lie from the CPU executor's; see [`Contents::error`].
    pub fn error(&mut self) -> Result<f64, DeviceError> {
        let found = self.case.run_on(self.gpu, &mut self.program, &self.param_buffers)?;
        self.filled = false;
        let expected = self.expected.take().map_or_else(|| self.case.run(&Cpu), Ok)?;
        Ok(found.error(self.expected.insert(expected)))
    }

    pub fn time(&mut self, window_micros: f64) -> Result<Time, DeviceError> {
        if !std::mem::replace(&mut self.filled, true) {
            self.case.reset(self.gpu, &mut self.program, &self.param_buffers)?;
            let inputs = self.case.inputs.keys();
            inputs
                .copied()
                .try_for_each(|port: Tensor| self.program.repeat(port, self.case.samples))?;
        }
        self.program.run(self.step.samples)?;
        self.program.time(self.case.ops(), window_micros)
    }

    pub fn cost(&self) -> Cost {
        self.program.cost(self.case.ops()).0
    }
}

/// The largest error that rounding explains. A lost or doubled term is far above it.
pub fn tolerance(gpu: &Gpu) -> f64 {
    if gpu.target().precision == Precision::F32 { 1e-4 } else { 3e-3 }
}
