//! Compiles a graph for the caller's device, and binds it to the caller's buffers.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;

use itertools::Itertools;
use wgpu::BufferBinding;

use super::operands::{KernelError, Operand, check_operands};
use crate::kernels::gpu::device::{Gpu, storage_buffer};
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::errors::Fault;
use crate::kernels::gpu::options::GpuOptions;
use crate::kernels::gpu::pipelines::{BoundDispatch, Pipelines};
use crate::kernels::gpu::planner::fit::fit;
use crate::kernels::gpu::planner::plan::Plan;
use crate::kernels::gpu::planner::variant::Choices;
use crate::kernels::gpu::target::{KernelFamily, Target};
use crate::kernels::graph::{DeviceError, Graph};

/// Compiles graphs and single kernels for one device, and keeps their shaders.
pub struct Kernels {
    device: wgpu::Device,
    pipelines: Arc<Pipelines>,
    target: Target,
    /// Measures variants, if there is a queue.
    tuner: Option<Gpu>,
}

/// A kernel or a whole graph, bound to its buffers, to encode as often as you like.
#[derive(Debug)]
pub struct Kernel(Vec<BoundDispatch>);

impl Kernel {
    /// Records the kernel. It sets the pass's pipeline and bind group 0.
    pub fn encode(&self, pass: &mut wgpu::ComputePass) {
        self.0.iter().for_each(|dispatch| dispatch.encode(pass));
    }

    /// How many dispatches it records.
    pub fn dispatches(&self) -> usize {
        self.0.len()
    }
}

impl Kernels {
    /// In f32 and untuned. Compiles nothing yet.
    pub fn new(device: &wgpu::Device) -> Self {
        let (pipelines, target) =
            (Pipelines::new(device, None).into(), Target::of(device, KernelFamily::Auto));
        Self { device: device.clone(), pipelines, target, tuner: None }
    }

    /// With a precision, a family and a tuning. [`GpuOptions::device_descriptor`] asks for the
    /// features that they can use. To tune, compiling submits to `queue` and waits for it.
    pub fn with_options(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: GpuOptions,
    ) -> Result<Self, KernelError> {
        let gpu = Gpu::on(adapter, device, queue, options, Fault::default())?;
        Ok(Self {
            device: device.clone(),
            pipelines: gpu.pipelines().clone(),
            target: *gpu.target(),
            tuner: Some(gpu),
        })
    }

    /// The steps and the memory that [`Self::compile`] gives a graph.
    pub fn plan(&self, graph: &Graph, batch: usize) -> Result<Plan, KernelError> {
        if !(1..1 << 30).contains(&batch) || !batch.is_multiple_of(graph.sample_group()) {
            return Err(KernelError::Shape(
                "a batch has at least one sample, and views come in pairs",
            ));
        }
        Ok(match &self.tuner {
            Some(gpu) => gpu.plan(graph, batch)?,
            None => Plan::new(graph, batch, self.target, &Choices::new())?,
        })
    }

    /// Compiles `graph` for batches of `batch` samples.
    ///
    /// Whatever the graph only reads needs an operand. What it writes and has none, such as Adam's
    /// moments, gets a buffer of zeros that lives as long as the [`Kernel`]. In f16, a tensor with
    /// more than one pixel and channels in fours holds f16, unless a loss reads it.
    pub fn compile(
        &self,
        graph: &Graph,
        batch: usize,
        operands: &[Operand],
    ) -> Result<Kernel, KernelError> {
        let mut graph = graph.clone();
        for operand in operands {
            if let Resource::Tensor(tensor, _) = operand.resource
                && !graph.ports.contains(&tensor)
            {
                graph.expose(tensor);
            }
        }
        let alignment = self.device.limits().min_storage_buffer_offset_alignment.into();
        fit(self.plan(&graph, batch)?, &self.pipelines, |plan| {
            let dispatches = plan.dispatches(batch);
            let accesses = self.pipelines.accesses(&dispatches)?;
            match check_operands(operands, plan, &accesses, alignment) {
                Ok(()) => {
                    self.bind(plan, &dispatches, &accesses.concat(), operands, alignment).map(Ok)
                }
                Err(refusal) => Ok(Err(refusal)),
            }
        })?
    }

    fn bind(
        &self,
        plan: &Plan,
        dispatches: &[Dispatch],
        accesses: &[(Resource, bool)],
        operands: &[Operand],
        alignment: u64,
    ) -> Result<Kernel, DeviceError> {
        let (mut places, mut planned) = (HashMap::new(), HashMap::new());
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for resource in accesses.iter().map(|it| it.0).unique() {
            let given = operands.iter().find(|it| it.holds(resource)).map(|operand| {
                let (all, each) = (
                    operand.bytes(plan),
                    operand.bytes(plan) / plan.capacity as u64 * plan.chunk as u64,
                );
                let (start, len) = match resource {
                    Resource::Tensor(_, chunk) => {
                        (chunk as u64 * each, each.min(all - chunk as u64 * each))
                    }
                    _ => (0, all),
                };
                Place {
                    buffer: operand.slice.buffer().clone(),
                    offset: operand.slice.offset() + start,
                    len,
                }
            });
            if let Some(place) = given.clone().filter(|it| it.offset % alignment == 0) {
                places.insert(resource, place);
                continue;
            }
            let allocate = |bytes| storage_buffer(&self.device, "ssafl", bytes);
            let buffer = match resource {
                Resource::ParamBuffer(buffer) => allocate(4 * plan.graph.param_buffers[buffer.0])?,
                _ => {
                    let index = plan.assigned[&resource];
                    let buffer =
                        planned.remove(&index).map_or_else(|| allocate(plan.buffers[index]), Ok)?;
                    planned.entry(index).or_insert(buffer).clone()
                }
            };
            let own = Place { len: buffer.size(), offset: 0, buffer };
            // A chunk that starts where no binding can is copied.
            match given {
                Some(given) if accesses.contains(&(resource, true)) => {
                    after.extend(self.copy(&own, &given, alignment)?)
                }
                Some(given) => before.extend(self.copy(&given, &own, alignment)?),
                None => {}
            }
            places.insert(resource, own);
        }
        let bound = self.pipelines.bind(dispatches, |resource| places[&resource].binding())?;
        Ok(Kernel([before, bound, after].concat()))
    }

    /// In parts, since a binding that starts early could otherwise pass the device's limit.
    fn copy(
        &self,
        from: &Place,
        to: &Place,
        alignment: u64,
    ) -> Result<Vec<BoundDispatch>, DeviceError> {
        let (len, most) = (from.len.min(to.len), self.target.buffer / 8 * 4);
        let part = |start: u64| {
            let (mut dispatch, len) = (Dispatch::new("copy.wgsl"), (len - start).min(most as u64));
            let [x, y] = [("source", from), ("destination", to)].map(|(name, place)| {
                let early = (place.offset + start) % alignment;
                dispatch.param(name, early as usize / 4);
                Place {
                    buffer: place.buffer.clone(),
                    offset: place.offset + start - early,
                    len: early + len,
                }
            });
            dispatch.each(len as usize / 4, 1, 256);
            self.pipelines.bind_to(dispatch, [("x", x.binding()), ("y", y.binding())])
        };
        (0..len).step_by(most).map(part).collect()
    }
}

/// Bytes of a buffer.
#[derive(Clone)]
struct Place {
    buffer: wgpu::Buffer,
    offset: u64,
    len: u64,
}

impl Place {
    fn binding(&self) -> BufferBinding<'_> {
        BufferBinding { buffer: &self.buffer, offset: self.offset, size: NonZero::new(self.len) }
    }
}
