//! Where in the cycle, and in which cycle, each pulse falls.

use std::f64::consts::TAU;

use super::names::{Column, NAME_COLUMNS};
use crate::data::ReadOptions;
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::readers::table::Place;

const TURNS: [(&str, f64); 7] = [
    ("deg", 360.0),
    ("degree", 360.0),
    ("degrees", 360.0),
    ("°", 360.0),
    ("rad", TAU),
    ("radians", TAU),
    ("turns", 1.0),
];
const SECONDS: [(&str, f64); 5] =
    [("ms", 1e-3), ("us", 1e-6), ("µs", 1e-6), ("μs", 1e-6), ("ns", 1e-9)];

/// Phases as shares of a cycle.
pub(super) fn turns((column, phases): (&Column, Vec<f64>), place: Place) -> ParseResult<Vec<f64>> {
    let stated = column.factor(&TURNS);
    let full = stated.unwrap_or(360.0);
    if let Some(row) = phases.iter().position(|phase| phase.abs() > full * 1.001) {
        let cause =
            format!("the phase at {} is {}, more than a cycle", place(row, column.0), phases[row]);
        return Err(ParseError::unstated(cause, NAME_COLUMNS));
    }
    if stated.is_none() && phases.iter().all(|phase| phase.abs() <= 6.3) {
        let cause = "no phase is above 6.3, so they may not be degrees";
        return Err(ParseError::unstated(
            cause,
            "columns, with \"phase (deg)\", \"phase (rad)\" or \"phase (turns)\"",
        ));
    }
    Ok(phases.into_iter().map(|phase| phase / full).collect())
}

/// Times as cycles, and the mains frequency: as stated, or the one that the phases keep time with.
pub(super) fn cycles_at(
    column: &Column,
    times: Vec<f64>,
    turns: &[f64],
    options: &ReadOptions,
) -> ParseResult<(Vec<f64>, Option<f64>)> {
    let second = column.factor(&SECONDS).unwrap_or(1.0);
    let keeps_time = |&hz: &f64| {
        let steps = times.windows(2).zip(turns.windows(2));
        let slips =
            steps.map(|(time, turn)| (time[1] - time[0]) * second * hz - (turn[1] - turn[0]));
        10 * slips.filter(|slip| (slip - slip.round()).abs() > 0.02).count() < times.len() / 10
    };
    let fitting: Vec<_> = [50.0, 60.0].into_iter().filter(keeps_time).collect();
    let hz = match (options.mains_hz, &fitting[..]) {
        (Some(stated), &[found]) if (stated - found).abs() > 5.0 => {
            let cause = format!("its phases and times fit {found} Hz, not {stated} Hz");
            return Err(ParseError::unstated(cause, &format!("mains_hz = {found}")));
        }
        (Some(hz), _) | (None, &[hz]) => hz,
        _ => {
            let cause = "its phases and times do not show the mains frequency";
            return Err(ParseError::unstated(
                cause,
                "mains_hz, and check that times are seconds or name their unit",
            ));
        }
    };
    Ok((times.into_iter().map(|time| time * second * hz).collect(), Some(hz)))
}

/// Each pulse's cycle, and the recording's length.
pub(super) fn number_cycles(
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
            "cycles, or columns with the time's unit, as in \"time (ms)\"",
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
