//! A table with a row for each pulse.

use std::f64::consts::TAU;

use super::amplitudes::Amplitudes;
use super::limits;
use super::table::{Place, Table};
use crate::data::error::{Checked, Flaw};
use crate::data::form::TableKind;
use crate::data::pulses::Pulse;
use crate::data::{Form, Pulses, Reading, Recording, Unit};

/// A wider table is a sequence or a pattern.
pub const MOST_COLUMNS: usize = 15;
const NAME_COLUMNS: &str = "columns = [\"time (s)\", \"phase (deg)\", \"amplitude\"] in the file's order, with \"\" for any other";

/// Each role, then the other words for it in English, Korean and Chinese.
const ROLES: [&[&str]; 4] = [
    &["phase", "angle", "phi", "φ", "위상", "위상각", "相位", "相位角"],
    &[
        "amplitude",
        "amp",
        "ampl",
        "magnitude",
        "charge",
        "q",
        "peak",
        "level",
        "진폭",
        "크기",
        "방전량",
        "幅值",
        "幅度",
        "放电量",
    ],
    &["time", "t", "timestamp", "시간", "时间"],
    &["cycle", "주기", "사이클", "周期"],
];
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

/// `PhaseAngle_deg` is `phaseangle`, `phase`, `angle` and `deg`; `mV` stays whole.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in name
        .split(|c: char| !c.is_alphabetic() && !"°%".contains(c))
        .filter(|word| !word.is_empty())
    {
        words.push(word.to_lowercase());
        if let Some((at, _)) = word.char_indices().skip(4).find(|(_, c)| c.is_uppercase()) {
            words.extend([word[..at].to_lowercase(), word[at..].to_lowercase()]);
        }
    }
    words
}

fn role(name: &str) -> Option<usize> {
    words(name)
        .iter()
        .find_map(|word| ROLES.iter().position(|names| names.contains(&word.as_str())))
}

pub fn is_header(names: &[String]) -> bool {
    [0, 1].iter().all(|&wanted| names.iter().any(|name| role(name) == Some(wanted)))
}

/// A column's position, and the words of its name.
struct Column(usize, Vec<String>);

impl Column {
    fn factor(&self, units: &[(&str, f64)]) -> Option<f64> {
        units.iter().find(|(unit, _)| self.1.iter().any(|word| word == unit)).map(|unit| unit.1)
    }
}

/// Phase, amplitude, time and cycle.
pub struct Columns([Option<Column>; 4]);

/// A column's numbers, or none if it does not hold numbers.
type Values<'a> = &'a dyn Fn(usize) -> Checked<Option<Vec<f64>>>;

/// The pulse list in a table without a header, if the form says that there is one.
pub fn of_table(table: Table, form: &Form) -> Option<Checked<Reading>> {
    let table = if table.columns > MOST_COLUMNS { table.transposed() } else { table };
    let columns = Columns::stated(form, table.columns)?;
    let values = |at| Ok((at < table.columns).then(|| table.column(at)));
    Some(columns.and_then(|columns| columns.read(&values, &|row, at| table.place(row, at), form)))
}

impl Columns {
    pub fn named(names: &[impl AsRef<str>]) -> Checked<Self> {
        let mut columns = Self([None, None, None, None]);
        for (at, name) in names.iter().map(AsRef::as_ref).enumerate() {
            let Some(role) = role(name) else { continue };
            if let Some(Column(other, _)) = columns.0[role].replace(Column(at, words(name))) {
                let cause = format!(
                    "columns {} and {} could both be the {}",
                    other + 1,
                    at + 1,
                    ROLES[role][0]
                );
                return Err(Flaw::unstated(cause, NAME_COLUMNS));
            }
        }
        Ok(columns)
    }

    /// What the form says of a table `width` numbers wide.
    pub fn stated(form: &Form, width: usize) -> Option<Checked<Self>> {
        match (&form.columns, form.kind, width) {
            (Some(names), _, 2..=MOST_COLUMNS) => Some(Self::named(names)),
            (None, Some(TableKind::Pulses), 2) => Some(Self::named(&["phase", "amplitude"])),
            (None, Some(TableKind::Pulses), 3) => {
                Some(Self::named(&["phase", "amplitude", "time"]))
            }
            _ => None,
        }
    }

    pub fn moved(mut self, by: usize) -> Self {
        self.0.iter_mut().flatten().for_each(|column| column.0 += by);
        self
    }

    pub fn read(&self, values: Values, place: Place, form: &Form) -> Checked<Reading> {
        let mut notes = Vec::new();
        let mut found = |role: usize| -> Checked<Option<(&Column, Vec<f64>)>> {
            let Some(column) = &self.0[role] else { return Ok(None) };
            let Some(values) = values(column.0)? else { return Ok(None) };
            limits::check_count("pulses", values.len(), limits::ROWS)?;
            if let Some(row) = values.iter().position(|value| !value.is_finite()) {
                let cause = format!("the value at {} is {}", place(row, column.0), values[row]);
                return Err(Flaw::new(cause, "remove that pulse"));
            }
            notes.push(format!("{} in column {}", ROLES[role][0], column.0 + 1));
            Ok(Some((column, values)))
        };
        let (Some(phase), Some((column, amplitudes))) = (found(0)?, found(1)?) else {
            return Err(Flaw::unstated(
                "it has no columns of numbers for phase and amplitude",
                NAME_COLUMNS,
            ));
        };
        let turns = turns(phase, place)?;

        let unit = column.1.iter().find_map(|word| word.parse::<Unit>().ok());
        let mut scale = Amplitudes::new(form, unit, None)?;
        // Unstated, values that are nearly all negative are decibels.
        let positive = amplitudes.iter().filter(|&&value| value > 0.0).count();
        scale.signed =
            !scale.is_logarithmic() && (!scale.assumed || 20 * positive >= amplitudes.len());
        let levels = scale
            .levels(&Table::of(&amplitudes, amplitudes.len(), &|_, row| place(row, column.0)))?;

        let elapsed = match found(3)? {
            Some((_, cycles)) => Some((cycles, None)),
            None => found(2)?
                .map(|(column, times)| cycles_at(column, times, &turns, form))
                .transpose()?,
        };
        // Without its times, the list would pass for a minute's.
        let unread = self.0[2..].iter().flatten().find(|_| elapsed.is_none());
        if let (Some(Column(at, _)), None) = (unread, form.cycles) {
            let cause = format!("the times in column {} are not plain numbers", at + 1);
            return Err(Flaw::unstated(cause, "cycles to the recording's length"));
        }
        let (cycle_of, cycles) = match &elapsed {
            Some((elapsed, hz)) => {
                notes.extend(hz.map(|hz| format!("{hz} Hz")));
                number_cycles(elapsed, *hz, form)?
            }
            None => (vec![0; levels.len()], form.length(None, &mut notes)),
        };
        notes.push(format!("{cycles} cycles"));
        let phases = form.phase_bins();
        // A phase at a bin's edge may have been rounded down.
        let bin =
            |turn: f64| (turn * phases as f64 + 0.02).floor().rem_euclid(phases as f64) as u16;
        let list = (turns.into_iter().zip(levels).zip(cycle_of))
            .map(|((turn, level), cycle)| Pulse { cycle, phase: bin(turn), level })
            .collect();
        let pulses = Pulses { cycles, phases, list, timed: elapsed.is_some() };
        Ok(Reading::new(Recording::Pulses(pulses), Some(scale.scale), notes))
    }
}

/// Phases as shares of a cycle.
fn turns((column, phases): (&Column, Vec<f64>), place: Place) -> Checked<Vec<f64>> {
    let stated = column.factor(&TURNS);
    let full = stated.unwrap_or(360.0);
    if let Some(row) = phases.iter().position(|phase| phase.abs() > full * 1.001) {
        let cause =
            format!("the phase at {} is {}, more than a cycle", place(row, column.0), phases[row]);
        return Err(Flaw::unstated(cause, NAME_COLUMNS));
    }
    if stated.is_none() && phases.iter().all(|phase| phase.abs() <= 6.3) {
        let cause = "no phase is above 6.3, so they may not be degrees";
        return Err(Flaw::unstated(
            cause,
            "columns, with \"phase (deg)\", \"phase (rad)\" or \"phase (turns)\"",
        ));
    }
    Ok(phases.into_iter().map(|phase| phase / full).collect())
}

/// Times as cycles, and the mains frequency: as stated, or the one that the phases keep time with.
fn cycles_at(
    column: &Column,
    times: Vec<f64>,
    turns: &[f64],
    form: &Form,
) -> Checked<(Vec<f64>, Option<f64>)> {
    let second = column.factor(&SECONDS).unwrap_or(1.0);
    let keeps_time = |&hz: &f64| {
        let steps = times.windows(2).zip(turns.windows(2));
        let slips =
            steps.map(|(time, turn)| (time[1] - time[0]) * second * hz - (turn[1] - turn[0]));
        10 * slips.filter(|slip| (slip - slip.round()).abs() > 0.02).count() < times.len() / 10
    };
    let fitting: Vec<_> = [50.0, 60.0].into_iter().filter(keeps_time).collect();
    let hz = match (form.mains_hz, &fitting[..]) {
        (Some(stated), &[found]) if (stated - found).abs() > 5.0 => {
            let cause = format!("its phases and times fit {found} Hz, not {stated} Hz");
            return Err(Flaw::unstated(cause, &format!("mains_hz = {found}")));
        }
        (Some(hz), _) | (None, &[hz]) => hz,
        _ => {
            let cause = "its phases and times do not show the mains frequency";
            return Err(Flaw::unstated(
                cause,
                "mains_hz, and check that times are seconds or name their unit",
            ));
        }
    };
    Ok((times.into_iter().map(|time| time * second * hz).collect(), Some(hz)))
}

/// Each pulse's cycle, and the recording's length.
fn number_cycles(elapsed: &[f64], hz: Option<f64>, form: &Form) -> Checked<(Vec<u32>, usize)> {
    // A time at a cycle's start may have been rounded down.
    let whole = || elapsed.iter().map(|cycles| (cycles + 1e-3).floor());
    let (first, last) = (whole().fold(f64::MAX, f64::min), whole().fold(f64::MIN, f64::max));
    // A clock that started long before the recording, or cycles counted from 1.
    let fits = |cycles: usize| last < cycles as f64;
    let from_zero = first >= 0.0 && form.cycles.map_or(first <= last - first, fits);
    let origin = if from_zero && (hz.is_some() || first != 1.0) { 0.0 } else { first };
    let most = form.cycles.unwrap_or(limits::CYCLES);
    if !(0.0..most as f64).contains(&(last - origin)) {
        let cause =
            format!("its pulses span {} cycles, more than {most}", (last - origin + 1.0) as f32);
        return Err(Flaw::unstated(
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
    Ok((cycle_of, form.cycles.unwrap_or(cycles)))
}
