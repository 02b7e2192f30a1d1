//! A table with a row for each pulse.

mod names;
mod timing;

pub use names::is_header;
use names::{Column, NAME_COLUMNS, ROLES, role, words};
use timing::{cycles_at, number_cycles, turns};

use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::pulses::Pulse;
use crate::data::read_options::TableKind;
use crate::data::readers::amplitudes::Amplitudes;
use crate::data::readers::table::{Place, Table};
use crate::data::{Pulses, ReadOptions, Reading, Recording, Unit};

/// A wider table is a sequence or a pattern.
pub const MOST_COLUMNS: usize = 15;
/// Phase, amplitude, time and cycle.
pub struct Columns([Option<Column>; 4]);

/// A column's numbers, or none if it does not hold numbers.
type Values<'a> = &'a dyn Fn(usize) -> ParseResult<Option<Vec<f64>>>;

/// The pulse list in a table without a header, if the options say that there is one.
pub fn of_table(table: Table, options: &ReadOptions) -> Option<ParseResult<Reading>> {
    let table = if table.columns > MOST_COLUMNS { table.transposed() } else { table };
    let columns = Columns::stated(options, table.columns)?;
    let values = |at| Ok((at < table.columns).then(|| table.column(at)));
    Some(
        columns.and_then(|columns| columns.read(&values, &|row, at| table.place(row, at), options)),
    )
}

impl Columns {
    pub fn named(names: &[impl AsRef<str>]) -> ParseResult<Self> {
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

    /// What the options say of a table `width` numbers wide.
    pub fn stated(options: &ReadOptions, width: usize) -> Option<ParseResult<Self>> {
        match (&options.columns, options.kind, width) {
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

    pub fn read(
        &self,
        values: Values,
        place: Place,
        options: &ReadOptions,
    ) -> ParseResult<Reading> {
        let mut notes = Vec::new();
        let mut found = |role: usize| -> ParseResult<Option<(&Column, Vec<f64>)>> {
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
        let mut scale = Amplitudes::new(options, unit, None)?;
        // Unstated, values that are nearly all negative are decibels.
        let positive = amplitudes.iter().filter(|&&value| value > 0.0).count();
        scale.signed =
            !scale.is_logarithmic() && (!scale.assumed || 20 * positive >= amplitudes.len());
        let levels = scale
            .levels(&Table::of(&amplitudes, amplitudes.len(), &|_, row| place(row, column.0)))?;

        let elapsed = match found(3)? {
            Some((_, cycles)) => Some((cycles, None)),
            None => found(2)?
                .map(|(column, times)| cycles_at(column, times, &turns, options))
                .transpose()?,
        };
        // Without its times, the list would pass for a minute's.
        let unread = self.0[2..].iter().flatten().find(|_| elapsed.is_none());
        if let (Some(Column(at, _)), None) = (unread, options.cycles) {
            let cause = format!("the times in column {} are not plain numbers", at + 1);
            return Err(ParseError::unstated(cause, "cycles to the recording's length"));
        }
        let (cycle_of, cycles) = match &elapsed {
            Some((elapsed, hz)) => {
                notes.extend(hz.map(|hz| format!("{hz} Hz")));
                number_cycles(elapsed, *hz, options)?
            }
            None => (vec![0; levels.len()], options.length(None, &mut notes)),
        };
        notes.push(format!("{cycles} cycles"));
        let phases = options.phase_bins();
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
