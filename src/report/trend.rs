//! A sensor's peak and pulse rate over real time, with a dot for each recording.

use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::{Span, ToSpan};

use super::chart::{ACROSS, Axis, Chart, Series, UP, titled};
use crate::data::encoding::Measurements;
use crate::diagnose::{Case, Verdict};

/// Of each verdict, the worst first.
const COLOURS: [&str; 3] = ["#b3261e", "#e69f00", "#3a9d6e"];
const MOST_TICKS: usize = 5;

/// So many minutes, days, months or years.
type Unit = fn(i64) -> Span;

/// None for a sensor with one date. `history` is in the order of its dates, and the charts have
/// the unit of `shown`.
pub fn trends(history: &[&Case], shown: &Measurements) -> Vec<Chart> {
    let chart = |title: String, figure: &dyn Fn(&Measurements) -> Option<f32>| {
        let point = |case: &&Case| {
            Some((
                case.time()?,
                figure(&case.diagnosis.measurements)?.into(),
                case.diagnosis.verdict,
            ))
        };
        dots(title, &history.iter().filter_map(point).collect_vec())
    };
    let title = titled("Peak", shown.unit);
    let peak = chart(title, &|one| one.peak.filter(|_| one.unit == shown.unit));
    let rate = match shown.pulses_per_s {
        Some(_) => chart("Pulses a second".into(), &|one| one.pulses_per_s),
        None => chart("Pulses a cycle".into(), &|one| one.pulses_per_cycle),
    };
    peak.into_iter().chain(rate).collect()
}

fn dots(title: String, points: &[(DateTime, f64, Verdict)]) -> Option<Chart> {
    let (first, last) = Some((points.first()?.0, points.last()?.0)).filter(|(a, b)| a < b)?;
    let x = |time: DateTime| {
        let share = time.duration_since(first).div_duration_f64(last.duration_since(first));
        (ACROSS[0] + 6.0 + (ACROSS[1] - ACROSS[0] - 12.0) * share).round()
    };
    let (least, most) = points.iter().map(|point| point.1).minmax().into_option()?;
    // Levels in dBm lie below 0, which is no origin of theirs.
    let y = match least < 0.0 {
        true => Axis::between(least - 3.0, most + 3.0, UP),
        false => Axis::between(0.0, most, UP),
    };
    // The worst are drawn last, and so on top.
    let series = Verdict::ALL.into_iter().zip(COLOURS).rev().map(|(verdict, colour)| {
        let own = points.iter().filter(|point| point.2 == verdict);
        let places = own.map(|&(time, value, _)| [x(time), y.at(value)].map(|at| at as i32));
        let apart = places.unique_by(|place| place.map(|at| at / 3));
        let path = apart.map(|[x, y]| format!("M{x},{y}h.1")).collect();
        Series { name: verdict.name().into(), colour, style: "dots", path }
    });
    let days = [first.date(), last.date()].into_iter().dedup().join(" to ");
    let times = ticks(first, last).into_iter().map(|(time, label)| (x(time), label));
    Some(Chart {
        title,
        across: days,
        ticks: [times.collect(), y.ticks()],
        series: series.filter(|series| !series.path.is_empty()).collect(),
        ..Chart::default()
    })
}

/// Round times from `first` to `last`, at the finest step that gives few enough.
fn ticks(first: DateTime, last: DateTime) -> Vec<(DateTime, String)> {
    let (day, year) = (first.start_of_day(), first.first_of_year().start_of_day());
    let steps: [(&[i64], Unit, _, _); 5] = [
        (&[1, 2, 5, 10, 20, 30, 60, 120, 180, 360], ToSpan::minutes, day, "%H:%M"),
        (&[1, 2, 4, 7, 14], ToSpan::days, day, "%-d %b"),
        (&[1, 2, 3], ToSpan::months, year, "%b"),
        (&[6], ToSpan::months, year, "%Y-%m"),
        (&[1, 2, 5, 10, 50], ToSpan::years, year, "%Y"),
    ];
    let at_step = |step: Span, start: DateTime, format: &str| {
        let within = start.series(step).skip_while(|&time| time < first);
        let within = within.take_while(|&time| time <= last).take(MOST_TICKS + 1);
        within.map(|time| (time, time.strftime(format).to_string())).collect_vec()
    };
    let mut all = steps.iter().flat_map(|&(counts, unit, start, format)| {
        counts.iter().map(move |&count| at_step(unit(count), start, format))
    });
    all.find(|ticks| ticks.len() <= MOST_TICKS).unwrap_or_default()
}
