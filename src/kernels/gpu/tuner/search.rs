//! Finds the fastest variants for one graph.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::measurements::{Measurement, fingerprint};
use super::trial::{Subgraph, Trial, tolerance};
use crate::kernels::gpu::device::Gpu;
use crate::kernels::gpu::options::Tuning;
use crate::kernels::gpu::planner::candidates::Candidates;
use crate::kernels::gpu::planner::plan::Plan;
use crate::kernels::gpu::planner::variant::{Choices, Variant};
use crate::kernels::graph::{DeviceError, Graph};
use crate::kernels::selftest::Case;

const WINDOW_MICROS: f64 = 150.0;

/// Steps that are alike, and the variants to try on them.
struct TuningTask<'a> {
    step: Subgraph<'a>,
    outline: Case,
    key: u64,
    starts: Vec<usize>,
    variants: Vec<Variant>,
}

/// The fastest variant that is also right, and its nanoseconds, by first op and count of ops.
type Winners = HashMap<(usize, usize), (Variant, u64)>;

impl Gpu {
    /// The plan for batches of up to `capacity` samples, tuned as the options say.
    pub fn plan(&self, graph: &Graph, capacity: usize) -> Result<Plan, DeviceError> {
        let untuned = Plan::new(graph, capacity, *self.target(), &Choices::new())?;
        let (breadth, seconds) = match self.options().tuning {
            _ if self.target().is_software() => return Ok(untuned),
            Tuning::Thorough => (24, 60),
            Tuning::Quick => (6, 5),
            Tuning::Auto if self.long_job().load(Ordering::Relaxed) => (6, 5),
            _ if self.measurements().in_use().is_empty() => return Ok(untuned),
            // A resumed run keeps the choices that it began with.
            _ => (0, 0),
        };
        let (patience, mut winners) = (Duration::from_secs(seconds), Winners::new());
        let candidates = Candidates { graph, target: self.target(), samples: untuned.chunk };
        let alone = tasks(candidates, |index| candidates.variants(index));
        if breadth > 0
            && alone.iter().any(|it| self.measurements().recall(it.key, breadth).is_none())
        {
            self.options().on_tuning.inspect(|tell| tell());
        }
        self.tune(alone, breadth, patience, &mut winners)?;
        let best = |index, ops| winners.get(&(index, ops)).map(|winner| winner.0);
        let combined = tasks(candidates, |index| candidates.combinations(index, best));
        self.tune(combined, breadth, patience, &mut winners)?;
        Plan::new(graph, capacity, *self.target(), &fastest_path(graph.ops.len(), &winners))
    }

    /// Compiles the plans' shaders, on all cores.
    pub fn prepare<'a>(&self, plans: impl IntoIterator<Item = &'a Plan>) {
        let dispatches = plans.into_iter().flat_map(|plan| plan.dispatches(plan.capacity));
        self.pipelines().refused(&dispatches.collect_vec());
    }

    /// Tries at most `breadth` variants of each new task, and no more once compiling them, or
    /// timing them, has taken `patience`.
    fn tune(
        &self,
        tasks: Vec<TuningTask>,
        breadth: u64,
        patience: Duration,
        winners: &mut Winners,
    ) -> Result<(), DeviceError> {
        let recalled = |task: &TuningTask| self.measurements().recall(task.key, breadth);
        let new = tasks.iter().filter(|task| breadth > 0 && recalled(task).is_none()).collect_vec();
        let (began, mut tried) = (Instant::now(), 0);
        while tried < breadth as usize && (tried == 0 || began.elapsed() < patience) {
            let plans = new.iter().filter_map(|task| {
                task.step.plan(self.target(), &task.outline, *task.variants.get(tried)?).ok()
            });
            self.prepare(&plans.collect_vec());
            tried += 1;
        }
        for task in &new {
            let winner = self.fastest(task, tried, patience * 8 / new.len().max(8) as u32)?;
            let (variant, nanos) = winner
                .map_or((0, 0), |(variant, micros)| (fingerprint(variant), (1e3 * micros) as u64));
            self.measurements().record(task.key, Measurement { breadth, variant, nanos });
        }
        for task in &tasks {
            let Some(Measurement { variant, nanos, .. }) = recalled(task) else { continue };
            let Some(&winner) = task.variants.iter().find(|it| fingerprint(it) == variant) else {
                continue;
            };
            winners
                .extend(task.starts.iter().map(|&start| ((start, winner.ops()), (winner, nanos))));
        }
        Ok(())
    }

    /// Of the first `tried` variants, but for those that the driver refuses.
    fn fastest(
        &self,
        task: &TuningTask,
        tried: usize,
        patience: Duration,
    ) -> Result<Option<(Variant, f64)>, DeviceError> {
        let TuningTask { step, outline, .. } = task;
        let compiles = |variant: &Variant| {
            let plan = step.plan(self.target(), outline, *variant);
            plan.is_ok_and(|plan| {
                self.pipelines().refused(&plan.dispatches(plan.capacity)).is_empty()
            })
        };
        let mut variants = task.variants.iter().copied().take(tried).filter(compiles).peekable();
        let Some(&first) = variants.peek() else { return Ok(None) };
        let mut trial = match Trial::new(self, step.clone(), first) {
            // The step then runs unmeasured, in smaller chunks.
            Err(DeviceError::OutOfMemory(_)) => return Ok(None),
            trial => trial?,
        };
        let (began, mut times) = (Instant::now(), Vec::new());
        for variant in variants {
            trial.switch(variant)?;
            times.push((variant, trial.time(WINDOW_MICROS)?.micros));
            if began.elapsed() > patience {
                break;
            }
        }
        for (variant, micros) in times.into_iter().sorted_by(|a, b| a.1.total_cmp(&b.1)) {
            trial.switch(variant)?;
            if trial.error()? <= tolerance(self) {
                return Ok(Some((variant, micros)));
            }
        }
        // A fused step can be done without.
        if step.ops.len() > 1 {
            Ok(None)
        } else {
            Err(DeviceError::WrongResults(trial.case.name.clone()))
        }
    }
}

fn tasks<'a>(
    candidates: Candidates<'a>,
    offered: impl Fn(usize) -> Vec<Variant>,
) -> Vec<TuningTask<'a>> {
    let Candidates { graph, samples, .. } = candidates;
    let mut tasks: Vec<TuningTask> = Vec::new();
    for index in (0..graph.ops.len()).filter(|&index| graph.ops[index].is_layer()) {
        for (ops, variants) in offered(index).into_iter().into_group_map_by(Variant::ops) {
            let step = Subgraph { graph, ops: index..index + ops, samples };
            let outline = step.outline();
            let key = fingerprint((format!("{:?}", outline.graph), &variants, samples));
            match tasks.iter_mut().find(|task| task.key == key) {
                Some(alike) => alike.starts.push(index),
                None => {
                    tasks.push(TuningTask { step, outline, key, starts: vec![index], variants })
                }
            }
        }
    }
    tasks
}

/// For each op, the variant that starts the quickest way from there to the end.
fn fastest_path(ops: usize, winners: &Winners) -> Choices {
    let (mut rest, mut choices) = (vec![0_u64; ops + 1], Choices::new());
    for index in (0..ops).rev() {
        let ways = (1..=ops - index).filter_map(|len| winners.get(&(index, len)));
        let best = ways
            .map(|&(variant, nanos)| (nanos.saturating_add(rest[index + variant.ops()]), variant))
            .min_by_key(|way| way.0);
        rest[index] = best.map_or(rest[index + 1], |way| way.0);
        choices.extend(best.map(|way| (index, way.1)));
    }
    choices
}
