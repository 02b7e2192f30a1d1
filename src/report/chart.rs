//! Series of points, laid out for an SVG picture of 360 × 220.

use itertools::Itertools;

use crate::data::Unit;

/// Of a series; more would not show.
const MOST_POINTS: usize = 120;
/// Okabe and Ito's, which stay apart for colour-blind readers, and two greys.
const COLOURS: [&str; 9] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222", "#b8a900", "#888"];
/// The plot's left and right, and its bottom and top.
pub const ACROSS: [f64; 2] = [44.0, 346.0];
pub const UP: [f64; 2] = [186.0, 8.0];

pub type Points = Vec<[f64; 2]>;

#[derive(Default)]
pub struct Chart {
    pub title: String,
    pub across: String,
    /// Each tick's coordinate and label, across and up.
    pub ticks: [Vec<(f64, String)>; 2],
    /// Under the series: a `data:` address, and the coordinate and the height that it fills.
    pub picture: Option<(String, f64, f64)>,
    pub series: Vec<Series>,
    /// Texts with their coordinates.
    pub labels: Vec<(f64, f64, String)>,
}

pub struct Series {
    pub name: String,
    pub colour: &'static str,
    /// The style sheet's class, which says how it is drawn.
    pub style: &'static str,
    /// An SVG path.
    pub path: String,
}

/// From one round number to another.
pub struct Axis {
    step: f64,
    /// In steps.
    range: [i64; 2],
    ends: [f64; 2],
}

impl Axis {
    pub fn between(low: f64, high: f64, ends: [f64; 2]) -> Self {
        let span = Some(high - low).filter(|span| span.is_normal()).unwrap_or(1.0);
        let power = 10f64.powf((span / 6.0).log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|step| 6.0 * step * power >= span);
        let step = step.unwrap_or(10.0) * power;
        let range = [(low / step).floor() as i64, ((low + span) / step).ceil() as i64];
        Self { step, range, ends }
    }

    /// From 0.
    fn over(values: impl Iterator<Item = f64>, ends: [f64; 2]) -> Self {
        Self::between(0.0, values.fold(0.0, f64::max), ends)
    }

    pub fn at(&self, value: f64) -> f64 {
        let [first, last] = self.range.map(|steps| steps as f64);
        self.ends[0] + (self.ends[1] - self.ends[0]) * (value / self.step - first) / (last - first)
    }

    pub fn ticks(&self) -> Vec<(f64, String)> {
        let label = |value: f64| match self.step {
            _ if value == 0.0 => "0".into(),
            1e6.. => format!("{}M", (value / 1e6) as f32),
            1e3.. => format!("{}k", (value / 1e3) as f32),
            ..1e-3 => format!("{:e}", value as f32),
            _ => (value as f32).to_string(),
        };
        let values = (self.range[0]..=self.range[1]).map(|tick| tick as f64 * self.step);
        values.map(|value| (self.at(value).round(), label(value))).collect()
    }
}

/// Of a chart of amplitudes.
pub fn titled(name: &str, unit: Option<Unit>) -> String {
    match unit {
        Some(Unit::PERCENT) => format!("{name}, in % of the range"),
        Some(unit) => format!("{name}, in {unit}"),
        None => name.into(),
    }
}

impl Chart {
    /// A line for each series, through the means of its neighbouring points if they are many.
    pub fn lines(title: String, across: &str, series: Vec<(String, Points)>) -> Self {
        let mean = |near: &[[f64; 2]]| {
            [0, 1].map(|axis| near.iter().map(|point| point[axis]).sum::<f64>() / near.len() as f64)
        };
        let thinned =
            |all: Points| all.chunks(all.len().div_ceil(MOST_POINTS).max(1)).map(mean).collect();
        let series: Vec<(_, Points)> =
            series.into_iter().map(|(name, all)| (name, thinned(all))).collect();
        let values =
            |axis| series.iter().flat_map(|(_, all)| all).map(move |point: &[f64; 2]| point[axis]);
        let (x, y) = (Axis::over(values(0), ACROSS), Axis::over(values(1), UP));
        let path = |_, all: &Points| {
            let points =
                all.iter().map(|point| format!("{:.1},{:.1}", x.at(point[0]), y.at(point[1])));
            // The last step lets a single point show.
            format!("M{}h0.1", points.format(" "))
        };
        let (series, ticks) = (drawn(&series, path), [x.ticks(), y.ticks()]);
        Self { title, across: across.into(), series, ticks, ..Self::default() }
    }

    /// A lane for each series, with a stroke at each point's time, as tall as its value.
    pub fn timeline(title: String, across: &str, series: Vec<(String, Points)>) -> Self {
        let points = || series.iter().flat_map(|(_, all)| all);
        let x = Axis::over(points().map(|point| point[0]), ACROSS);
        let tallest = points().map(|point| point[1]).fold(f64::MIN_POSITIVE, f64::max);
        let lane = (UP[0] - UP[1]) / series.len() as f64;
        let path = |at: usize, all: &Points| {
            let base = UP[1] + lane * (at as f64 + 0.85);
            let apart = all.iter().dedup_by(|a, b| x.at(b[0]) - x.at(a[0]) < 0.5);
            let stroke = |&[time, value]: &[f64; 2]| {
                format!("M{:.1},{base:.1}v{:.1}", x.at(time), -0.7 * lane * value / tallest)
            };
            apart.map(stroke).collect()
        };
        let (series, ticks) = (drawn(&series, path), [x.ticks(), Vec::new()]);
        Self { title, across: across.into(), series, ticks, ..Self::default() }
    }
}

/// A series without points keeps its colour from the others, so that charts side by side agree.
fn drawn(series: &[(String, Points)], path: impl Fn(usize, &Points) -> String) -> Vec<Series> {
    let present = series.iter().enumerate().filter(|(_, (_, all))| !all.is_empty());
    let draw = |(at, (name, all)): (usize, &(String, Points))| Series {
        name: name.clone(),
        colour: COLOURS[at % COLOURS.len()],
        style: "line",
        path: path(at, all),
    };
    present.map(draw).collect()
}
