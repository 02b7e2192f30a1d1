//! A table with a row for each pulse.

mod columns;
mod names;
mod phases;
mod timing;

pub use columns::{Cells, Columns, MOST_COLUMNS, naming_hint};
use itertools::Itertools;
use names::{Column, Role};
pub use names::{mentions_channels, names_amplitudes, words};

use crate::data::error::{ParseError, ParseResult};
use crate::data::pulses::Pulse;
use crate::data::readers::amplitudes::Amplitudes;
use crate::data::readers::table::{Place, Table};
use crate::data::readers::waveform;
use crate::data::{Pattern, Pulses, ReadOptions, Reading, Recording, Scale, limits};
use crate::kernels::LEVELS;

const MOST_CHANNELS: usize = 64;
/// Rows that count more pulses than this give a pattern, which takes less memory.
const MOST_LISTED: f64 = 1e6;

/// The cells of the column at a position.
type Source<'a, 'b> = &'a dyn Fn(usize) -> ParseResult<Cells<'b>>;

/// The pulse lists in a table without a header, if the options say that it holds any.
pub fn of_table(table: Table, options: &ReadOptions) -> Option<ParseResult<Vec<Reading>>> {
    let table = if table.columns > MOST_COLUMNS { table.transposed() } else { table };
    let cells = |at| Ok(Cells::Numbers(table.column(at)));
    Columns::are_stated(options, table.columns).then(|| {
        read(
            Columns::named(&vec![""; table.columns], 0),
            &cells,
            &|row, at| table.place(row, at),
            options,
        )
    })
}

/// A recording for each channel. `header` has a name, perhaps empty, for every column.
pub fn read(
    header: Columns,
    cells: Source,
    place: Place,
    options: &ReadOptions,
) -> ParseResult<Vec<Reading>> {
    let list = List { columns: header.stated(options)?, cells, place, options };
    let times = list.numbers(Role::Time)?;
    if list.columns.of(Role::Phase).is_none() && times.as_deref().is_some_and(waveform::is_sampled)
    {
        return Err(waveform::refusal("its times are evenly spaced, as samples are"));
    }
    list.columns.check()?;
    let mut notes = list.account_for_columns()?;
    let counts = list.counts()?;
    let (levels, scale) = list.levels(counts.as_deref(), &mut notes)?;
    let Timing { turns, elapsed, hz, synchronised } = list.timing(times, &mut notes)?;
    let (cycle_of, cycles) = match &elapsed {
        Some(elapsed) => timing::number_cycles(elapsed, hz, options)?,
        None => (vec![0; levels.len()], options.length(None, &mut notes)),
    };
    notes.extend(
        (elapsed.is_some() || options.cycles.is_some()).then(|| format!("{cycles} cycles")),
    );

    let (phases, timed) = (options.phase_bins(), elapsed.is_some());
    let pulse = |row: usize| {
        // A phase at a bin's edge may have been rounded down.
        let phase = (turns[row] * phases as f64 + 0.02).floor().rem_euclid(phases as f64) as u16;
        Pulse { cycle: cycle_of[row], phase, level: levels[row] }
    };
    let count = |row: usize| counts.as_ref().map_or(1.0, |counts| counts[row]);
    let reading = |(channel, rows): (Option<String>, Vec<usize>)| {
        let recording = if counts.is_some()
            && rows.iter().map(|&row| count(row)).sum::<f64>()
                > MOST_LISTED.max(4.0 * rows.len() as f64)
        {
            let mut cells = vec![0.0; LEVELS * phases];
            for (Pulse { phase, level, .. }, count) in
                rows.iter().map(|&row| (pulse(row), count(row)))
            {
                cells[usize::from(level) * phases + usize::from(phase)] += count as f32;
            }
            Recording::Pattern(Pattern::of_levels(cells, phases, cycles))
        } else {
            let list =
                rows.iter().flat_map(|&row| std::iter::repeat_n(pulse(row), count(row) as usize));
            Recording::Pulses(Pulses { cycles, phases, list: list.collect(), timed })
        };
        let notes = channel.map(|name| format!("channel {name}")).into_iter().chain(notes.clone());
        let reading = Reading::new(recording, Some(scale), notes.collect());
        Reading { cycles: timed.then_some(cycles), mains_hz: hz, synchronised, ..reading }
    };
    Ok(list.channels(levels.len())?.into_iter().map(reading).collect())
}

struct List<'a, 'b> {
    columns: Columns,
    cells: Source<'a, 'b>,
    place: Place<'a>,
    options: &'a ReadOptions,
}

struct Timing {
    turns: Vec<f64>,
    /// In cycles.
    elapsed: Option<Vec<f64>>,
    hz: Option<f64>,
    synchronised: Option<bool>,
}

impl List<'_, '_> {
    /// None if there is no such column, or if it holds text.
    fn numbers(&self, role: Role) -> ParseResult<Option<Vec<f64>>> {
        let Some(column) = self.columns.of(role) else { return Ok(None) };
        let Cells::Numbers(values) = (self.cells)(column.at)? else { return Ok(None) };
        limits::check_count("pulses", values.len(), limits::ROWS)?;
        if let Some(row) = values.iter().position(|value| !value.is_finite()) {
            let cause = format!("the value at {} is {}", (self.place)(row, column.at), values[row]);
            return Err(ParseError::new(cause, "remove that pulse"));
        }
        Ok(Some(values))
    }

    fn needed(&self, column: &Column) -> ParseResult<Vec<f64>> {
        self.numbers(column.role)?.ok_or_else(|| {
            let cause = format!(
                "{} is taken for the {}, but holds no plain numbers",
                column.label(),
                column.role.name()
            );
            ParseError::new(cause, "write its cells as numbers without units, or correct its name")
        })
    }

    /// A note on every column.
    fn account_for_columns(&self) -> ParseResult<Vec<String>> {
        let note = |column: &Column| {
            // Cells that are partly empty count nothing.
            if column.role == Role::Unknown
                && let Ok(cells) = (self.cells)(column.at)
            {
                self.columns.check_unknown(column, &cells)?;
            }
            Ok(match column.role.name() {
                "" => format!("{} is not read", column.label()),
                role => format!("{role} in {}", column.label()),
            })
        };
        self.columns.all().iter().map(note).collect()
    }

    fn counts(&self) -> ParseResult<Option<Vec<f64>>> {
        let Some(column) = self.columns.of(Role::Count) else { return Ok(None) };
        let counts = self.needed(column)?;
        if let Some(row) = counts.iter().position(|&count| count != f64::from(count as u32)) {
            let cause = format!("the count at {} is {}", (self.place)(row, column.at), counts[row]);
            return Err(ParseError::new(
                cause,
                "export whole counts of pulses, not rates or shares",
            ));
        }
        Ok(Some(counts))
    }

    fn levels(
        &self,
        counts: Option<&[f64]>,
        notes: &mut Vec<String>,
    ) -> ParseResult<(Vec<u8>, Scale)> {
        let column = self.columns.of(Role::Amplitude).expect("the columns are checked");
        if let (None, Some(unit)) = (column.unit(), column.foreign_unit()) {
            if self.options.unit.is_some() || self.options.range.is_none() {
                let cause = format!("the unit {unit:?} of {} cannot be converted", column.label());
                return Err(ParseError::unstated(
                    cause,
                    "range = [LOW, HIGH] to the instrument's full scale in that unit, and no unit",
                ));
            }
            notes.push(format!("the range is taken to be in {unit:?}"));
        }
        let (mut values, mut scale) =
            (self.needed(column)?, Amplitudes::new(self.options, column.unit(), None)?);
        // A row that counts no pulse may lie outside the range.
        let used = counts.and_then(|counts| counts.iter().position(|&count| count > 0.0));
        let stand_in = used.map_or(scale.range[0], |row| values[row]);
        let empty =
            values.iter_mut().zip(counts.unwrap_or_default()).filter(|(_, count)| **count == 0.0);
        empty.for_each(|(value, _)| *value = stand_in);
        // Unstated, values that are nearly all negative are decibels.
        let positive = values.iter().filter(|&&value| value > 0.0).count();
        scale.signed = !scale.is_logarithmic() && (!scale.assumed || 20 * positive >= values.len());
        let place = |_, row| (self.place)(row, column.at);
        Ok((scale.levels(&Table::of(&values, values.len(), &place), notes)?, scale.scale))
    }

    fn timing(&self, times: Option<Vec<f64>>, notes: &mut Vec<String>) -> ParseResult<Timing> {
        let (columns, options) = (&self.columns, self.options);
        let time = columns.of(Role::Time);
        let Some(phase) = columns.of(Role::Phase) else {
            let time = time.expect("the columns are checked");
            let (elapsed, hz) =
                timing::cycles_without_phases(columns, time, &self.needed(time)?, options)?;
            let turns: Vec<_> = elapsed.iter().map(|cycles| cycles.rem_euclid(1.0)).collect();
            notes.push(format!("phases from the times at {hz} Hz, with 0° at time 0"));
            let synchronised = (!timing::gather_in_phase(&turns)).then_some(false);
            // Times within the cycle are phases.
            let elapsed = match self.numbers(Role::Cycle)? {
                None if elapsed.iter().all(|cycles| (0.0..1.01).contains(cycles)) => None,
                cycles => cycles.or(Some(elapsed)),
            };
            return Ok(Timing { turns, elapsed, hz: Some(hz), synchronised });
        };
        let turns = phases::turns(columns, phase, self.needed(phase)?, self.place, options)?;
        let (elapsed, hz) = match (self.numbers(Role::Cycle)?, time.zip(times)) {
            (None, Some((time, times))) => {
                let (elapsed, hz) = timing::cycles_at(columns, time, &times, &turns, options)?;
                notes.push(format!("{hz} Hz"));
                (Some(elapsed), Some(hz))
            }
            (cycles, _) => (cycles, None),
        };
        // Without its times, the list would pass for a minute's.
        if let (Some(column), None, None) =
            (time.or(columns.of(Role::Cycle)), &elapsed, options.cycles)
        {
            let cause = format!("the times in {} are not plain numbers", column.label());
            return Err(ParseError::unstated(cause, "cycles to the recording's length"));
        }
        Ok(Timing { turns, elapsed, hz, synchronised: None })
    }

    /// Each channel's name and rows, in the order of their names.
    fn channels(&self, rows: usize) -> ParseResult<Vec<(Option<String>, Vec<usize>)>> {
        let Some(column) = self.columns.of(Role::Channel) else {
            return Ok(vec![(None, (0..rows).collect())]);
        };
        let mut channels: Vec<(String, _)> = match (self.cells)(column.at)? {
            Cells::Texts(names) => names
                .into_iter()
                .zip(0..)
                .into_group_map()
                .into_iter()
                .map(|(name, rows)| (name.to_owned(), rows))
                .collect(),
            Cells::Numbers(numbers) => {
                let rows = numbers.into_iter().map(f64::to_bits).zip(0..).into_group_map();
                rows.into_iter()
                    .map(|(bits, rows)| (f64::from_bits(bits).to_string(), rows))
                    .collect()
            }
        };
        if channels.len() > MOST_CHANNELS {
            let cause = format!(
                "{} has {} different values, and a file may have {MOST_CHANNELS} channels",
                column.label(),
                channels.len()
            );
            return Err(ParseError::unstated(cause, &naming_hint(self.columns.all().len())));
        }
        channels.sort_by_key(|(name, _)| (name.len(), name.clone()));
        Ok(channels.into_iter().map(|(name, rows)| (Some(name), rows)).collect())
    }
}
