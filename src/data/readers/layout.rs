//! What a table of numbers is. It states neither its kind nor its axes, so whatever could be
//! misread is refused until they are stated.

use super::amplitudes::Amplitudes;
use super::labels::Labels;
use super::table::Table;
use super::{pulse_list, waveform};
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::read_options::{AmplitudeOrder, Orientation, TableKind};
use crate::data::{Pattern, ReadOptions, Reading, Recording, Sequence};

/// A shape that no pattern has: whether the phase runs down the rows, and its bins.
pub fn sure_sequence(rows: usize, columns: usize) -> Option<(bool, usize)> {
    let usual_bins = rows >= 32 && rows.is_power_of_two();
    // A second a row, as in Korea's AI-Hub set.
    if [50 * 128, 60 * 128].contains(&columns) && !usual_bins {
        return Some((false, 128));
    }
    let (cycles, phases) = (rows.max(columns), rows.min(columns));
    // Instruments count patterns in up to 512 bins a side, or with a ten-bit converter.
    let long = cycles > 512 && cycles != 1024 && cycles >= 2 * phases;
    // 50 × 720 may well be a second of 720 bins.
    let clear = rows > columns || usual_bins || columns > 1024;
    (long && clear && (32..=1024).contains(&phases)).then_some((rows < columns, phases))
}

pub fn read(table: Table, labels: Labels, options: &ReadOptions) -> ParseResult<Vec<Reading>> {
    let Table { rows, columns, .. } = table;
    limits::check_count("values", rows.saturating_mul(columns), limits::VALUES)?;
    if let Some(list) = pulse_list::of_table(table, options) {
        return list;
    }
    if rows.min(columns) == 1 {
        check_vector(&if columns == 1 { table } else { table.transposed() }.column(0))?;
    }
    let sure = sure_sequence(rows, columns);
    let stated = options.orientation.map(|way| way == Orientation::PhaseRows).or(labels.phase_rows);
    let mut reading = match options.kind {
        Some(TableKind::Pattern) if sure.is_none() || rows.max(columns) <= limits::BINS => {
            let table = if stated == Some(true) { table.transposed() } else { table };
            let reading = pattern(table, &labels, options)?;
            Reading { ambiguous: true, ..reading }
        }
        // Too long for the patterns that the rest of the options describe.
        Some(TableKind::Pattern) => sequence(table, labels.phase_rows, None, &labels, options)?,
        Some(TableKind::Sequence) => {
            let reading = sequence(table, stated, options.phase_bins, &labels, options)?;
            Reading { ambiguous: sure.is_none(), ..reading }
        }
        _ if sure.is_some() => sequence(table, stated, options.phase_bins, &labels, options)?,
        _ => return Err(unclear(rows, columns)),
    };
    if labels.first_angle != 0.0 {
        reading.recording.turn(labels.first_angle);
    }
    reading.notes.splice(..0, labels.notes);
    Ok(vec![reading])
}

/// One row or column of numbers may run cycle after cycle, unless it is plainly something else.
fn check_vector(values: &[f64]) -> ParseResult<()> {
    if waveform::swings(values) {
        return Err(waveform::refusal("it is one run of values that swing about zero"));
    }
    if values.len() > 2 && values.is_sorted_by(|a, b| a < b) {
        let hint = "if these are the times of pulses, put them in one table with the phases and amplitudes";
        return Err(ParseError::new("it is one run of values that only rise", hint));
    }
    Ok(())
}

fn unclear(rows: usize, columns: usize) -> ParseError {
    let table = format!("a table of {rows} x {columns}");
    match rows.min(columns) {
        1 => ParseError::new(
            format!(
                "{table} has no phase bins: it may be a waveform, or one column of a pulse list"
            ),
            "export a table with phases; only if each value is the peak of one phase bin, cycle after cycle, set kind = \"sequence\" and phase_bins in dataset.toml",
        ),
        width @ 2..8 => ParseError::unstated(
            format!("{table} could be a pulse list, but names no phase and amplitude columns"),
            &pulse_list::naming_hint(width),
        ),
        _ => ParseError::unstated(
            format!(
                "{table} could be a pattern (counts by amplitude and phase) or a sequence (amplitudes by cycle and phase)"
            ),
            "kind = \"pattern\" if it holds counts or kind = \"sequence\" if it holds amplitudes, and orientation = \"phase-rows\" unless each column is a phase",
        ),
    }
}

fn sequence(
    table: Table,
    phase_rows: Option<bool>,
    bins: Option<usize>,
    labels: &Labels,
    options: &ReadOptions,
) -> ParseResult<Reading> {
    let sure = sure_sequence(table.rows, table.columns);
    let by_bins = bins.filter(|&bins| table.columns != bins && table.rows == bins).map(|_| true);
    let phase_rows = phase_rows.or(by_bins).or(sure.map(|(phase_rows, _)| phase_rows));
    let mut notes = Vec::new();
    let table = match phase_rows {
        Some(true) => {
            notes.push("each row is a phase".into());
            table.transposed()
        }
        _ => table,
    };
    let cells = table.rows * table.columns;
    let run = if table.columns == 1 { cells } else { table.columns };
    let folded = [bins, sure.map(|(_, bins)| bins).filter(|_| run > limits::BINS)];
    let phases =
        folded.into_iter().flatten().find(|&bins| run % bins == 0).unwrap_or(table.columns);
    if !(2..=limits::BINS).contains(&phases) {
        let cause = format!("a cycle would have {phases} phase bins, and may have 2 to 2048");
        return Err(ParseError::unstated(
            cause,
            "orientation, or phase_bins if a row holds several cycles",
        ));
    }
    if phases < table.columns {
        notes.push(format!("each row holds {} cycles", table.columns / phases));
    }
    let unstated = options.range.is_none() && options.unit.is_none();
    let amplitudes =
        Amplitudes::new(options, labels.unit.or(labels.mentioned_unit.filter(|_| unstated)), None)?;
    let sequence =
        Sequence { cycles: cells / phases, phases, levels: amplitudes.levels(&table, &mut notes)? };
    Ok(Reading::new(Recording::Sequence(sequence), Some(amplitudes.scale), notes))
}

fn pattern(table: Table, labels: &Labels, options: &ReadOptions) -> ParseResult<Reading> {
    let axis = labels.amplitudes(options);
    if axis.is_some_and(|axis| !axis.even) {
        let hint = "export the pattern with even steps of amplitude, or of decibels";
        return Err(ParseError::new("its amplitude labels are not evenly spaced", hint));
    }
    let (mut counts, mut notes) = (counts(&table)?, Vec::new());
    let stated = options.amplitude_order.map(|order| order == AmplitudeOrder::HighestFirst);
    if stated.unwrap_or(axis.is_some_and(|axis| axis.step < 0.0)) {
        counts = counts.rchunks(table.columns).flatten().copied().collect();
        notes.push("the highest amplitude comes first".into());
    }
    let pattern = Pattern::new(counts, table.columns, options.length(None, &mut notes));
    Ok(Reading::new(Recording::Pattern(pattern), options.scale(), notes))
}

/// A pattern's cells, row by row.
pub fn counts(table: &Table) -> ParseResult<Vec<f32>> {
    let Table { rows, columns, .. } = *table;
    if ![rows, columns].iter().all(|side| (2..=limits::BINS).contains(side)) {
        let cause = format!("a pattern has 2 to 2048 bins a side, not {rows} x {columns}");
        return Err(ParseError::new(cause, "check that `kind` is what the table holds"));
    }
    let mut counts = Vec::with_capacity(rows * columns);
    table.runs(|row, first, run| {
        let is_count = |value: f64| value == f64::from(value as u32);
        if let Some(at) = run.iter().position(|&value| !is_count(value)) {
            let (place, value) = (table.place(row, first + at), run[at] as f32);
            return Err(ParseError::new(
                format!("the value at {place} is {value}, but a pattern holds whole counts of pulses"),
                "export the counts, not rates or shares; if these are amplitudes, the kind is \"sequence\"",
            ));
        }
        counts.extend(run.iter().map(|&count| count as f32));
        Ok(())
    })?;
    Ok(counts)
}
