//! A table with a row for each pulse.

mod names;
mod timing;

pub use names::is_header;
use names::{ROLES, role, words};
use timing::{cycles_at, number_cycles, turns};

use crate::data::error::{Checked, ParseError};
use crate::data::pulses::Pulse;
use crate::data::read_options::TableKind;
use crate::data::readers::amplitudes::Amplitudes;
use crate::data::readers::limits;
use crate::data::readers::table::{Place, Table};
use crate::data::{Pulses, ReadOptions, Reading, Recording, Unit};

/// A wider table is a sequence or a pattern.
pub const MOST_COLUMNS: usize = 15;
const NAME_COLUMNS: &str = "columns = [\"time (s)\", \"phase (deg)\", \"amplitude\"] in the file's order, with \"\" for any other";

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
pub fn of_table(table: Table, form: &ReadOptions) -> Option<Checked<Reading>> {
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
                return Err(ParseError::unstated(cause, NAME_COLUMNS));
            }
        }
        Ok(columns)
    }

    /// What the form says of a table `width` numbers wide.
    pub fn stated(form: &ReadOptions, width: usize) -> Option<Checked<Self>> {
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

    pub fn read(&self, values: Values, place: Place, form: &ReadOptions) -> Checked<Reading> {
        let mut notes = Vec::new();
        let mut found = |role: usize| -> Checked<Option<(&Column, Vec<f64>)>> {
            let Some(column) = &self.0[role] else { return Ok(None) };
            let Some(values) = values(column.0)? else { return Ok(None) };
            limits::check_count("pulses", values.len(), limits::ROWS)?;
            if let Some(row) = values.iter().position(|value| !value.is_finite()) {
                let cause = format!("the value at {} is {}", place(row, column.0), values[row]);
                return Err(ParseError::new(cause, "remove that pulse"));
            }
            notes.push(format!("{} in column {}", ROLES[role][0], column.0 + 1));
            Ok(Some((column, values)))
        };
        let (Some(phase), Some((column, amplitudes))) = (found(0)?, found(1)?) else {
            return Err(ParseError::unstated(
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
            return Err(ParseError::unstated(cause, "cycles to the recording's length"));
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
