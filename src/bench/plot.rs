//! The roofline plot: each kernel's rate of arithmetic against its operations for each byte.

use askama::Template;
use itertools::Itertools;

use super::KernelTime;
use crate::kernels::Ceilings;

/// The plot's area in the picture: left, right, bottom and top.
const FRAME: [f64; 4] = [70.0, 780.0, 450.0, 20.0];
/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const FAMILIES: [(&str, &str); 5] = [
    ("fused", "#cc79a7"),
    ("pointwise", "#0072b2"),
    ("pointwise gradients", "#56b4e9"),
    ("depthwise and stem", "#d55e00"),
    ("other", "#009e73"),
];

/// Powers of ten from `low` to `high`, drawn between two coordinates.
struct Axis {
    powers: [i32; 2],
    ends: [f64; 2],
}

impl Axis {
    fn around(values: impl Iterator<Item = f64>, ends: [f64; 2]) -> Self {
        let (low, high) = values.map(f64::log10).minmax().into_option().unwrap_or_default();
        Self { powers: [low.floor() as i32, high.floor() as i32 + 1], ends }
    }

    fn at(&self, value: f64) -> f64 {
        let [low, high] = self.powers.map(f64::from);
        let share = ((value.log10() - low) / (high - low)).max(0.0);
        (self.ends[0] + share * (self.ends[1] - self.ends[0])).round()
    }

    fn ticks(&self) -> Vec<(f64, f64)> {
        let values = (self.powers[0]..=self.powers[1]).map(|power| 10f64.powi(power));
        values.map(|value| (self.at(value), value)).collect()
    }
}

#[derive(Template)]
#[template(path = "roofline.html")]
struct Page<'a> {
    times: &'a [KernelTime],
    ceilings: Ceilings,
    frame: [f64; 4],
    families: [(&'a str, &'a str); 5],
    across: Axis,
    up: Axis,
}

impl Page<'_> {
    fn roof(&self) -> String {
        let Ceilings { gbps, gflops, .. } = self.ceilings;
        let [low, high] = self.across.powers.map(|power| 10f64.powi(power));
        let point =
            |at: f64| format!("{},{}", self.across.at(at), self.up.at(gflops.min(at * gbps)));
        [low, gflops / gbps, high].map(point).join(" ")
    }

    fn colour(&self, time: &KernelTime) -> &str {
        let family = match time.kernel.as_str() {
            name if name.starts_with("weight_") || name.starts_with("input_") => 2,
            name if name.contains('+') => 0,
            "pointwise" => 1,
            name if name.starts_with("depthwise") || name.starts_with("stem") => 3,
            _ => 4,
        };
        FAMILIES[family].1
    }
}

/// One offline page. Kernels with next to no arithmetic are in its table only.
pub fn roofline(times: &[KernelTime], ceilings: Ceilings) -> String {
    let plotted = || times.iter().filter(|time| time.gflops > 0.0);
    let intensities =
        plotted().map(|it| it.gflops / it.gbps).chain([ceilings.gflops / ceilings.gbps]);
    let rates = plotted().map(|time| time.gflops).chain([ceilings.gflops]);
    let across = Axis::around(intensities, [FRAME[0], FRAME[1]]);
    let up = Axis::around(rates, [FRAME[2], FRAME[3]]);
    Page { times, ceilings, frame: FRAME, families: FAMILIES, across, up }.to_string()
}
