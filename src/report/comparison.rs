//! The report of `compare`: the counterparts of the paper's Tables 4 to 6 and Figures 6 and 7.

use std::path::Path;

use super::chart::Chart;
use super::page::{Block, Matrix, Page, Section};
use crate::compare::{Comparison, Summary};
use crate::error::Result;
use crate::federation::Phase;

pub fn of_comparison(comparison: &Comparison, out: &Path) -> Result<()> {
    let Comparison { classes, methods, .. } = comparison;
    let [overall, sites, by_class] = (comparison.tables())
        .map(|table| Section::new(table.title, "").table(table.head, table.names, table.rows));
    let losses = [Phase::Pretrain, Phase::Downstream].into_iter().filter_map(|phase| {
        let curve = |one: &Summary| {
            let own = one.losses.iter().filter(|loss| loss.phase == phase);
            (one.method.name(), own.map(|loss| [loss.time, loss.loss]).collect())
        };
        let (title, series) = (format!("Loss in {}", phase.name()), methods.iter().map(curve));
        Some(Chart::lines(title, "simulated time", series.collect()))
            .filter(|chart| !chart.series.is_empty())
    });
    let confusion = |one: &Summary| Matrix {
        title: one.method.name(),
        classes: classes.clone(),
        counts: one.overall.confusion.clone(),
    };
    let sections = vec![
        overall,
        Section::new("Loss (Figure 6)", "The mean over the seeds.").with(Block::Charts, losses),
        Section::new("Confusion (Figure 7)", "Summed over the seeds.")
            .with(Block::Matrices, methods.iter().map(confusion)),
        sites,
        by_class,
    ];
    Page { title: "Comparison", facts: comparison.conditions().into(), sections }.write(out)
}
