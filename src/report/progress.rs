//! How training went: the losses, and what each site gave to the model.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::chart::Chart;
use super::page::{Block, Section, percent, row};
use crate::federation::{CONTRADICTS, OUTVOTED, Phase, RecentLoss, Update};

/// An update's weight in the mix; all of it where a site trains alone.
fn weight(update: &Update) -> f64 {
    1.0 - update.alpha.unwrap_or(0.0)
}

fn contradictions(updates: &[Update]) -> Vec<String> {
    let mut losses = BTreeMap::<_, RecentLoss>::new();
    for update in updates.iter().filter(|it| it.phase == Phase::Downstream && it.alpha.is_some()) {
        let recent = losses.entry(&update.site).or_default();
        *recent = recent.with(update.loss);
    }
    let outvoted = updates.iter().filter(|it| it.outvoted).map(|it| (&it.site, OUTVOTED));
    let named = losses.iter().filter(|(_, own)| own.contradicts(losses.values().copied()));
    let named = outvoted.chain(named.map(|(&site, _)| (site, CONTRADICTS))).unique_by(|it| it.0);
    named.map(|(site, cause)| format!("Site {site}: {cause}.")).collect()
}

pub fn sections(updates: &[Update]) -> Vec<Section> {
    let (mut losses, mut timelines, mut rows) = (Vec::new(), Vec::new(), Vec::new());
    for phase in [Phase::Pretrain, Phase::Downstream] {
        let mut sites: BTreeMap<_, _> = updates.iter().map(|one| (&one.site, Vec::new())).collect();
        let all = updates.iter().filter(|update| update.phase == phase).collect_vec();
        if all.is_empty() {
            continue;
        }
        all.iter().for_each(|&update| sites.entry(&update.site).or_default().push(update));
        let series = |point: fn(&Update) -> [f64; 2]| {
            let of = |own: &Vec<&Update>| own.iter().map(|&update| point(update)).collect();
            sites.iter().map(|(&site, own)| (site.clone(), of(own))).collect()
        };
        let (name, loss) = (phase.name(), series(|one| [one.round as f64, one.loss.into()]));
        losses.push(Chart::lines(format!("Loss in {name}"), "round", loss));
        let arrivals = series(|one| [one.time, weight(one)]);
        timelines.push(Chart::timeline(format!("Updates in {name}"), "time", arrivals));

        let total = |own: &[&Update]| own.iter().map(|&update| weight(update)).sum::<f64>();
        for (site, own) in sites.iter().filter(|(_, own)| !own.is_empty()) {
            let stalest = own.iter().filter_map(|update| update.staleness).max();
            let mixed = stalest.map(|most| [most.to_string(), percent(total(own) / total(&all))]);
            let mixed = mixed.unwrap_or_else(|| ["–", "–"].map(String::from));
            rows.push(row(&[name, site], [own.len().to_string()].into_iter().chain(mixed)));
        }
    }
    let note = "A stroke is an update, as tall as its weight 1 − α, and a site's share of the model \
                is its share of all that weight. Time is simulated, or in a fleet is in seconds.";
    vec![
        Section::new("Loss", "The mean over each site's round.")
            .with(Block::Lines, contradictions(updates))
            .with(Block::Charts, losses),
        Section::new("Sites' updates", note).with(Block::Charts, timelines).table(
            "phase|site|updates|stalest|share",
            2,
            rows,
        ),
    ]
}
