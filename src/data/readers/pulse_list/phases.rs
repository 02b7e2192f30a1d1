//! Where in its cycle each pulse falls.

use std::f64::consts::TAU;

use super::columns::Columns;
use super::names::Column;
use super::timing::SECONDS;
use crate::data::ReadOptions;
use crate::data::error::{ParseError, ParseResult};
use crate::data::readers::table::Place;

/// Each unit of angle, and how many of it make a cycle.
const ANGLES: [(&str, f64); 4] = [
    ("deg degree degrees 도 度", 360.0),
    ("rad radian radians", TAU),
    ("turn turns", 1.0),
    ("%", 100.0),
];

/// Phases as shares of a cycle.
pub fn turns(
    columns: &Columns,
    column: &Column,
    phases: Vec<f64>,
    place: Place,
    options: &ReadOptions,
) -> ParseResult<Vec<f64>> {
    let (mut start, top) = (0.0, phases.iter().fold(0.0, |top: f64, phase| top.max(phase.abs())));
    let label = column.label();
    let as_unit = |unit: &str| columns.renaming(column, &format!("phase ({unit})"));
    let unclear = |cause: String| {
        let others = "or with rad, turns, %, ms or bin in place of deg";
        ParseError::unstated(cause, &format!("{} if they are degrees, {others}", as_unit("deg")))
    };
    let full = if let Some(full) = column.factor(&ANGLES) {
        full
    } else if let Some(second) = column.factor(&SECONDS) {
        let cause =
            format!("{label} gives the phase as a time, and the mains frequency is not stated");
        let hz = options
            .mains_hz
            .ok_or_else(|| ParseError::unstated(cause, "mains_hz to that of the grid"))?;
        1.0 / (second * hz)
    } else if column.factor(&[("bin bins index idx window", ())]).is_some() {
        let cause =
            format!("{label} numbers the phase bins, and it is not stated how many a cycle has");
        let bins = options
            .phase_bins
            .ok_or_else(|| ParseError::unstated(cause, "phase_bins to the instrument's"))?;
        start = if top == bins as f64 { -0.5 } else { 0.5 };
        bins as f64
    } else if let Some(unit) = column.foreign_unit() {
        return Err(unclear(format!("the unit {unit:?} of {label} is not one of phase")));
    } else if top <= 6.3 || top <= 20.0 && phases.len() >= 32 {
        return Err(unclear(format!("no phase is above {top}, so they may not be degrees")));
    } else if are_bins(&phases, top) {
        return Err(unclear(format!(
            "the phases are whole numbers up to {top}, so they may be bins and not degrees"
        )));
    } else {
        360.0
    };
    // The mains may run a little slow.
    if let Some(row) = phases.iter().position(|phase| phase.abs() > full * 1.01) {
        let cause = format!(
            "the phase at {} is {}, but a cycle ends at {}",
            place(row, column.at),
            phases[row],
            full as f32
        );
        return Err(ParseError::new(
            cause,
            "check the column's name and unit, and mains_hz if the unit is a time",
        ));
    }
    Ok(phases.into_iter().map(|phase| (phase + start) / full).collect())
}

/// They fill 0 to 63, 127 or 255, or the same counted from 1.
fn are_bins(phases: &[f64], top: f64) -> bool {
    [64.0, 128.0, 256.0].iter().any(|bins| top == bins - 1.0 || top == *bins)
        && phases.iter().all(|phase| phase.fract() == 0.0)
        && phases.iter().any(|&phase| phase <= 1.0)
}
