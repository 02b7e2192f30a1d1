//! Finds the fastest variants for one graph.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::trial::{Step, Trial, tolerance};
use crate::kernels::gpu::{Choices, Gpu, Menu, Plan, Variant};
use crate::kernels::graph::{DeviceError, Graph};

const WINDOW_MICROS: f64 = 150.0;

/// How hard to look: at most `breadth` variants of a step, and no more once compiling them, or
/// timing them, has taken `patience`.
#[derive(Clone, Copy)]
pub struct Effort {
    pub breadth: usize,
    pub patience: Duration,
}

/// Steps that are alike, and the variants to try on them.
struct Contest<'a> {
    step: Step<'a>,
    starts: Vec<usize>,
    variants: Vec<Variant>,
}

/// The fastest variant that is also right, and its microseconds, by first op and count of ops.
type Winners = HashMap<(usize, usize), (Variant, f64)>;

pub fn search(
    gpu: &Gpu,
    graph: &Graph,
    capacity: usize,
    effort: Effort,
) -> Result<Choices, DeviceError> {
    let samples = Plan::new(graph, capacity, *gpu.target(), &Choices::new())?.piece;
    let menu = Menu { graph, target: gpu.target(), samples };
    let mut winners = Winners::new();
    hold(gpu, contests(menu, |index| menu.variants(index)), effort, &mut winners)?;
    let best = |index, ops| winners.get(&(index, ops)).map(|winner| winner.0);
    let combined = contests(menu, |index| menu.combinations(index, best));
    hold(gpu, combined, Effort { breadth: 3, ..effort }, &mut winners)?;

    // The least time from each op to the end, and the variant that starts that way.
    let mut rest = vec![(0.0, None); graph.ops.len() + 1];
    for index in (0..graph.ops.len()).rev() {
        let ways = (1..=graph.ops.len() - index).filter_map(|ops| {
            let &(variant, micros) = winners.get(&(index, ops))?;
            Some((micros + rest[index + ops].0, Some(variant)))
        });
        rest[index] = ways.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((rest[index + 1].0, None));
    }
    Ok(rest.iter().enumerate().filter_map(|(index, way)| Some((index, way.1?))).collect())
}

fn contests<'a>(menu: Menu<'a>, offered: impl Fn(usize) -> Vec<Variant>) -> Vec<Contest<'a>> {
    let Menu { graph, samples, .. } = menu;
    let (mut contests, mut places) = (Vec::new(), HashMap::new());
    for index in (0..graph.ops.len()).filter(|&index| graph.ops[index].is_layer()) {
        for (ops, variants) in offered(index).into_iter().into_group_map_by(Variant::ops) {
            let step = Step { graph, ops: index..index + ops, samples };
            let place = *places.entry(format!("{:?}", step.outline().graph)).or_insert_with(|| {
                contests.push(Contest { step, starts: Vec::new(), variants });
                contests.len() - 1
            });
            contests[place].starts.push(index);
        }
    }
    contests
}

fn hold(
    gpu: &Gpu,
    contests: Vec<Contest>,
    effort: Effort,
    winners: &mut Winners,
) -> Result<(), DeviceError> {
    let (began, mut breadth) = (Instant::now(), 0);
    let outlines = contests.iter().map(|contest| contest.step.outline()).collect_vec();
    while breadth < effort.breadth && (breadth == 0 || began.elapsed() < effort.patience) {
        let plans = contests.iter().zip(&outlines).filter_map(|(contest, outline)| {
            contest.step.plan(gpu.target(), outline, *contest.variants.get(breadth)?).ok()
        });
        gpu.prepare(&plans.collect_vec());
        breadth += 1;
    }
    let patience = effort.patience * 8 / contests.len().max(8) as u32;
    for mut contest in contests {
        contest.variants.truncate(breadth);
        let Some(winner) = judge(gpu, &contest, patience)? else { continue };
        winners.extend(contest.starts.iter().map(|&start| ((start, winner.0.ops()), winner)));
    }
    Ok(())
}

fn judge(
    gpu: &Gpu,
    contest: &Contest,
    patience: Duration,
) -> Result<Option<(Variant, f64)>, DeviceError> {
    let Contest { step, variants, .. } = contest;
    let outline = step.outline();
    let mut variants =
        variants.iter().filter(|&&it| step.plan(gpu.target(), &outline, it).is_ok()).peekable();
    let Some(&&first) = variants.peek() else { return Ok(None) };
    let (mut trial, mut times) = (Trial::new(gpu, step.clone(), first)?, Vec::new());
    let began = Instant::now();
    for &variant in variants {
        trial.switch(variant)?;
        times.push((variant, trial.time(WINDOW_MICROS)?.micros));
        if began.elapsed() > patience {
            break;
        }
    }
    times.sort_by(|a, b| a.1.total_cmp(&b.1));
    for (variant, micros) in times {
        trial.switch(variant)?;
        if trial.error()? <= tolerance(gpu) {
            return Ok(Some((variant, micros)));
        }
    }
    // A fused step can be done without.
    let wrong = || DeviceError::WrongResults(trial.case.name.clone());
    if step.ops.len() > 1 { Ok(None) } else { Err(wrong()) }
}
