//! Times every kernel by itself, at the shapes that the network gives it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::model::{Job, Workload};
use crate::error::Result;
use crate::kernels::{
    Candidates, Case, Ceilings, Choices, DeviceError, Gpu, Graph, Plan, Subgraph, Trial, Variant,
    tolerance,
};

const WINDOW_MICROS: f64 = 500.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelTime {
    pub kernel: String,
    pub variant: String,
    /// The samples, then one sample's shapes.
    pub shape: String,
    pub precision: String,
    pub median_us: f64,
    pub spread: f64,
    pub gbps: f64,
    pub gflops: f64,
    /// The time that the nearer ceiling allows, as a share of the time taken.
    pub roofline_share: f64,
    pub adapter: String,
    pub driver: String,
    pub software: bool,
}

/// The steps of training, inference and pretraining whose kernel's name contains `filter`: as
/// they run on this device or, with `breadth`, in that many variants each.
pub fn kernels(
    gpu: &Gpu,
    workload: Workload,
    filter: &str,
    breadth: Option<usize>,
    ceilings: Ceilings,
) -> Result<Vec<KernelTime>> {
    let [train, infer, pretrain] =
        [Job::Train, Job::Infer, Job::Pretrain].map(|job| workload.graph(job));
    let (train, infer, pretrain, batch) = (train?, infer?, pretrain?, workload.batch);
    let mix =
        Case::mix(train.param_buffers[train.gradients.map_or(0, |param_buffer| param_buffer.0)])
            .graph;
    let mut steps = Vec::new();
    for graph in [&train, &infer] {
        steps.extend(match breadth {
            None => chosen(&gpu.plan(graph, batch)?, graph),
            Some(breadth) => offered(gpu, graph, batch, breadth)?,
        });
    }
    for (graph, samples) in [(&pretrain, workload.capacity(Job::Pretrain)), (&mix, 1)] {
        let others = chosen(&Plan::new(graph, samples, *gpu.target(), &Choices::new())?, graph);
        steps.extend(others.into_iter().filter(|(step, _)| !graph.ops[step.ops.start].is_layer()));
    }
    steps.retain(|(step, _)| step.graph.kernel(step.ops.clone()).contains(filter));
    let steps = steps.into_iter().map(|(step, variants)| (step.outline(), step, variants));
    let steps = steps.unique_by(|(outline, ..)| format!("{:?}", outline.graph)).collect_vec();
    let plans = steps.iter().flat_map(|(outline, step, variants)| {
        variants.iter().map(|&variant| step.plan(gpu.target(), outline, variant))
    });
    gpu.prepare(&plans.collect::<Result<Vec<_>, _>>()?);
    let mut times = Vec::new();
    for (_, step, variants) in steps {
        let mut trial = Trial::new(gpu, step.clone(), variants[0])?;
        for variant in variants {
            times.push(measure(gpu, &mut trial, &step, variant, ceilings)?);
        }
    }
    Ok(times)
}

fn chosen<'a>(plan: &Plan, graph: &'a Graph) -> Vec<(Subgraph<'a>, Vec<Variant>)> {
    let step = |&(index, variant): &(usize, Variant)| {
        (Subgraph { graph, ops: index..index + variant.ops(), samples: plan.chunk }, vec![variant])
    };
    plan.steps.iter().map(step).collect()
}

fn offered<'a>(
    gpu: &Gpu,
    graph: &'a Graph,
    batch: usize,
    breadth: usize,
) -> Result<Vec<(Subgraph<'a>, Vec<Variant>)>> {
    let samples = Plan::new(graph, batch, *gpu.target(), &Choices::new())?.chunk;
    let candidates = Candidates { graph, target: gpu.target(), samples };
    let steps = (0..graph.ops.len()).flat_map(|index| {
        let all = [candidates.variants(index), candidates.promising_combinations(index)].concat();
        let lengths =
            all.into_iter().into_group_map_by(Variant::ops).into_iter().sorted_by_key(|it| it.0);
        lengths.map(move |(ops, variants)| {
            (
                Subgraph { graph, ops: index..index + ops, samples },
                variants.into_iter().take(breadth).collect(),
            )
        })
    });
    Ok(steps.collect())
}

fn measure(
    gpu: &Gpu,
    trial: &mut Trial,
    step: &Subgraph,
    variant: Variant,
    ceilings: Ceilings,
) -> Result<KernelTime, DeviceError> {
    trial.switch(variant)?;
    let error = trial.error()?;
    if error > tolerance(gpu) {
        let name = &trial.case.name;
        return Err(DeviceError::WrongResults(format!("{name} as {variant}, off by {error:.1e}")));
    }
    let (time, cost) = (trial.time(WINDOW_MICROS)?, trial.cost());
    let [gbps, gflops] =
        [cost.bytes(), 2 * cost.multiply_adds].map(|it| it as f64 / time.micros / 1e3);
    let batched = !step.graph.ops[step.ops.start].is_update();
    let samples = if batched { format!("{} of ", step.samples) } else { String::new() };
    Ok(KernelTime {
        kernel: step.graph.kernel(step.ops.clone()),
        variant: variant.to_string(),
        shape: samples + &step.graph.shapes_of(step.ops.clone()),
        precision: gpu.target().precision.to_string(),
        median_us: time.micros,
        spread: time.spread,
        gbps,
        gflops,
        roofline_share: (gbps / ceilings.gbps).max(gflops / ceilings.gflops),
        adapter: gpu.adapter().name(),
        driver: gpu.adapter().driver(),
        software: gpu.adapter().is_software(),
    })
}
