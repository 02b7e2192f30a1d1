//! A recording's PRPD in the instrument's own unit, with its floor and its clusters marked.

use std::f64::consts::TAU;

use itertools::Itertools;

use super::chart::{ACROSS, Axis, Chart, Series, UP, titled};
use super::page::png;
use crate::data::encoding::{Cluster, Measurements};
use crate::data::{Reading, Scale, plot};
use crate::kernels::LEVELS;

/// The fullest clusters; more would hide the pattern.
pub const MOST_CLUSTERS: usize = 4;

fn across(degrees: f32) -> f64 {
    ACROSS[0] + (ACROSS[1] - ACROSS[0]) * f64::from(degrees) / 360.0
}

pub fn pattern(reading: &Reading, measured: &Measurements) -> Chart {
    let scale = reading.scale.unwrap_or(Scale::OF_AXIS);
    // The axis ends just above the largest pulse.
    let share = (measured.peak_level + 2).clamp(8, LEVELS) as f64 / LEVELS as f64;
    let y = Axis::between(scale.at(0.0), scale.at(share), UP);
    let [bottom, top] = [0.0, share].map(|share| y.at(scale.at(share)));
    let clusters = || measured.clusters.iter().take(MOST_CLUSTERS);
    let frame = |&Cluster { from_deg, to_deg, peak, .. }: &Cluster| {
        let parts = match from_deg < to_deg {
            true => vec![[from_deg, to_deg]],
            false => vec![[from_deg, 360.0], [0.0, to_deg]],
        };
        let top = (y.at(peak.into()) - 2.0).max(UP[1]);
        let part = |[from, to]: [f32; 2]| {
            format!("M{:.1},{bottom:.1}V{top:.1}H{:.1}V{bottom:.1}", across(from), across(to))
        };
        parts.into_iter().filter(|[from, to]| from < to).map(part).join("")
    };
    let voltage = (0..=36).map(|step| {
        let wave = (TAU * f64::from(step) / 36.0).sin();
        let height = UP[0] + (UP[1] - UP[0]) * (0.5 + 0.45 * wave);
        format!("{:.0},{height:.1}", across(10.0 * step as f32))
    });
    let floor = measured.noise_floor.map(|floor| y.at(floor.into()));
    let floor = floor.map(|floor| format!("M{},{floor:.1}H{}", ACROSS[0], ACROSS[1]));
    let series = [
        ("voltage", "#98a0ae", "line", format!("M{}", voltage.format(" "))),
        ("noise floor", "#1c2330", "dashes", floor.unwrap_or_default()),
        ("cluster", "#a3127f", "window", clusters().map(frame).collect()),
    ];
    let series = series.into_iter().filter(|(.., path)| !path.is_empty());
    let label = |(cluster, number): (&Cluster, usize)| {
        let height = (y.at(cluster.peak.into()) - 5.0).max(UP[1] + 3.0);
        (across(cluster.centre_deg).round(), height.round(), number.to_string())
    };
    let phases = (0..=4).map(|quarter| 90.0 * quarter as f32);
    let phases = phases.map(|degrees| (across(degrees), format!("{degrees}°")));
    Chart {
        title: titled("Pattern", scale.unit),
        across: "phase".into(),
        ticks: [phases.collect(), y.ticks()],
        picture: Some((png(&plot::bare(&reading.recording, share)), top, bottom - top)),
        series: series
            .map(|(name, colour, style, path)| Series { name: name.into(), colour, style, path })
            .collect(),
        labels: clusters().zip(1..).map(label).collect(),
    }
}
