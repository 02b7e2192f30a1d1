//! In which cycle each pulse falls, and whether its time and its phase agree.

use super::columns::Columns;
use super::names::Column;
use crate::data::error::{ParseError, ParseResult};
use crate::data::{ReadOptions, limits};

/// Each unit of time in seconds. A column without one may be in any of the first four.
pub const SECONDS: [(&str, f64); 7] = [
    ("s sec secs second seconds 초 秒", 1.0),
    ("ms msec milliseconds 毫秒", 1e-3),
    ("us usec microseconds 微秒", 1e-6),
    ("ns nsec nanoseconds", 1e-9),
    ("ps", 1e-12),
    ("min minutes", 60.0),
    ("h hours", 3600.0),
];
/// The share by which the mains frequency may be off.
const DRIFT: f64 = 0.005;

#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    Confirmed,
    /// The times are too few, too coarse or too far apart to tell.
    Open,
    Contradicted,
}

/// Whether the phase advances from pulse to pulse as the time does, at `rate` cycles for each unit.
fn agreement(times: &[f64], turns: &[f64], resolution: f64, rate: f64) -> Agreement {
    let off = |cycles: f64| (cycles - cycles.round()).abs();
    let (mut steps, mut exact, mut telling, mut slips, mut whole) = (0, 0, 0, 0, 0);
    for (time, turn) in times.windows(2).zip(turns.windows(2)) {
        let (cycles, turned) = ((time[1] - time[0]) * rate, turn[1] - turn[0]);
        if cycles.abs() < 0.1 && off(turned) < 0.1 || resolution * rate > 0.2 {
            continue;
        }
        let (slip, slack) = (off(cycles - turned), 0.04 + resolution * rate + DRIFT * cycles.abs());
        (steps, exact, whole) =
            (steps + 1, exact + usize::from(slip <= 0.02), whole + usize::from(off(cycles) < 0.02));
        if slack < 0.25 {
            (telling, slips) = (telling + 1, slips + usize::from(slip > slack));
        }
    }
    let span = (times[times.len() - 1] - times[0]).abs() * rate;
    if span >= 1.0
        && (steps >= 2 && 10 * exact > 9 * steps || telling >= 16 && 10 * slips < telling)
    {
        Agreement::Confirmed
    } else if telling >= 4 && 4 * slips > telling && 10 * whole < 9 * steps {
        // Unless each time is that of its cycle's start.
        Agreement::Contradicted
    } else {
        Agreement::Open
    }
}

/// The last decimal place that the times use.
fn resolution(times: &[f64]) -> f64 {
    let is_multiple = |step: &f64| {
        times.iter().take(4096).all(|time| (time / step - (time / step).round()).abs() < 1e-4)
    };
    (0..7).map(|places| 10f64.powi(-places)).find(is_multiple).unwrap_or(0.0)
}

fn unit_of(columns: &Columns, column: &Column) -> ParseResult<Option<f64>> {
    match (column.factor(&SECONDS), column.foreign_unit()) {
        (None, Some(unit)) => Err(unclear_unit(
            columns,
            column,
            format!("the unit {unit:?} of {} is not one of time", column.label()),
        )),
        (second, _) => Ok(second),
    }
}

fn unclear_unit(columns: &Columns, column: &Column, cause: String) -> ParseError {
    let line = columns.renaming(column, "time (s)");
    ParseError::unstated(
        cause,
        &format!("{line} if they are seconds, or with ms, us or ns in place of s"),
    )
}

fn no_mains(cause: &str) -> ParseError {
    ParseError::unstated(cause, "mains_hz to that of the grid")
}

/// Times as cycles, and the mains frequency, for pulses whose phases are `turns`.
pub fn cycles_at(
    columns: &Columns,
    column: &Column,
    times: &[f64],
    turns: &[f64],
    options: &ReadOptions,
) -> ParseResult<(Vec<f64>, f64)> {
    let (named, resolution) = (unit_of(columns, column)?, resolution(times));
    let agrees = |second: f64, hz: f64| agreement(times, turns, resolution, second * hz);
    let as_cycles =
        |second: f64, hz| Ok((times.iter().map(|time| time * second * hz).collect(), hz));
    let confirmed = |second: f64| {
        let fits = |hz: &f64| agrees(second, *hz) == Agreement::Confirmed;
        let usual: Vec<_> = [50.0, 60.0].into_iter().filter(fits).collect();
        options.mains_hz.filter(fits).or((usual.len() == 1).then(|| usual[0]))
    };
    let units =
        SECONDS[..4].iter().map(|&(spellings, second)| (spellings.split(' ').next(), second));
    let mut units = named.map(|second| (None, second)).into_iter().chain(units);
    if let Some((unit, second, hz)) =
        units.find_map(|(unit, second)| Some((unit, second, confirmed(second)?)))
    {
        return match (unit.filter(|_| named.is_some()), options.mains_hz) {
            (Some(unit), _) => {
                let cause =
                    format!("the times of {} agree with the phases only as {unit}", column.label());
                Err(ParseError::unstated(
                    cause,
                    &columns.renaming(column, &format!("time ({unit})")),
                ))
            }
            (_, Some(stated)) if (stated - hz).abs() > 0.1 * hz => {
                let cause = format!("its phases and times fit {hz} Hz, not {stated} Hz");
                Err(ParseError::unstated(cause, &format!("mains_hz = {hz}")))
            }
            _ => as_cycles(second, hz),
        };
    }
    let second = named.unwrap_or(1.0);
    let backwards = times.windows(2).filter(|pair| pair[1] < pair[0]).count();
    let frequencies = options.mains_hz.map_or(vec![50.0, 60.0], |hz| vec![hz]);
    if 10 * backwards > times.len()
        || frequencies.iter().all(|&hz| agrees(second, hz) == Agreement::Contradicted)
    {
        let negative =
            if times.iter().any(|&time| time < 0.0) { "are partly negative and " } else { "" };
        let at = frequencies.iter().map(|hz| format!("{hz} Hz")).collect::<Vec<_>>().join(" or ");
        return Err(ParseError::new(
            format!("the times of {} {negative}disagree with the phases at {at}", column.label()),
            "check that each column holds what its name says, and that the voltage had this frequency",
        ));
    }
    let hz = options
        .mains_hz
        .ok_or_else(|| no_mains("its phases and times do not show the mains frequency"))?;
    if named.is_none() && options.cycles.is_none() && times.len() > 2 {
        let cause = format!("{} has no unit, and the phases do not show it", column.label());
        return Err(unclear_unit(columns, column, cause));
    }
    as_cycles(second, hz)
}

/// As [`cycles_at`], for pulses that have no phases.
pub fn cycles_without_phases(
    columns: &Columns,
    column: &Column,
    times: &[f64],
    options: &ReadOptions,
) -> ParseResult<(Vec<f64>, f64)> {
    let cause = format!("the phases must come from the times, but {} has no unit", column.label());
    let second = unit_of(columns, column)?.ok_or_else(|| unclear_unit(columns, column, cause))?;
    let hz = options.mains_hz.ok_or_else(|| {
        no_mains("the phases must come from the times, and the mains frequency is not stated")
    })?;
    Ok((times.iter().map(|time| time * second * hz).collect(), hz))
}

/// Whether the pulses gather once or twice a cycle. Phases taken from times do not, if the mains
/// frequency was a little off.
pub fn gather_in_phase(turns: &[f64]) -> bool {
    [1.0, 2.0].iter().any(|harmonic| {
        let angles = turns.iter().map(|turn| (std::f64::consts::TAU * harmonic * turn).sin_cos());
        let (sin, cos) = angles.fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        f64::hypot(sin, cos) > 0.3 * turns.len() as f64
    })
}

/// Each pulse's cycle, and the recording's length.
pub fn number_cycles(
    elapsed: &[f64],
    hz: Option<f64>,
    options: &ReadOptions,
) -> ParseResult<(Vec<u32>, usize)> {
    // A time at a cycle's start may have been rounded down.
    let whole = || elapsed.iter().map(|cycles| (cycles + 1e-3).floor());
    let (first, last) = (whole().fold(f64::MAX, f64::min), whole().fold(f64::MIN, f64::max));
    // A clock that started long before the recording, or cycles counted from 1.
    let fits = |cycles: usize| last < cycles as f64;
    let from_zero = first >= 0.0 && options.cycles.map_or(first <= last - first, fits);
    let origin = if from_zero && (hz.is_some() || first != 1.0) { 0.0 } else { first };
    let most = options.cycles.unwrap_or(limits::CYCLES);
    if !(0.0..most as f64).contains(&(last - origin)) {
        let cause =
            format!("its pulses span {} cycles, more than {most}", (last - origin + 1.0) as f32);
        return Err(ParseError::unstated(
            cause,
            "cycles to the recording's length, after checking the unit of its times",
        ));
    }
    let cycle_of: Vec<_> = whole().map(|cycle| (cycle - origin) as u32).collect();
    // The recording may well run on to a whole second, if no longer a pause than it has had.
    let spanned = (last - origin) as usize + 1;
    let pause = cycle_of.windows(2).map(|pair| pair[0].abs_diff(pair[1])).max().unwrap_or(0);
    let rounded = spanned.next_multiple_of(hz.map_or(1, |hz| (hz.round() as usize).max(1)));
    let cycles = if rounded - spanned < pause as usize { rounded } else { spanned };
    Ok((cycle_of, options.cycles.unwrap_or(cycles)))
}
