//! The Chinese grid's `.dat` files: a header, charts with headers of their own, and a CRC-32.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::amplitudes::Amplitudes;
use super::file::LazyReading;
use super::layout;
use super::number::{Class, Number};
use super::table::Table;
use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::{Pattern, ReadOptions, Reading, Recording, Sequence};
use crate::kernels::LEVELS;

/// Of the file, and of each chart.
const HEADER: usize = 512;
/// Reserved bytes, then the checksum of everything before it.
const TRAILER: usize = 36;
/// HF and UHF.
const PATTERNS: [u8; 2] = [0x11, 0x21];
const SEQUENCES: [u8; 2] = [0x12, 0x22];
/// By their codes, from 1.
const UNITS: [&str; 8] = ["dB", "dBm", "dBmV", "dBuV", "V", "mV", "uV", "%"];
/// By their codes, from 2.
const STORAGE: [(Class, usize); 6] = [
    (Class::Unsigned, 1),
    (Class::Signed, 2),
    (Class::Signed, 4),
    (Class::Signed, 8),
    (Class::Float, 4),
    (Class::Float, 8),
];

/// Zeros past the end, which no check accepts.
fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

fn count(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(field(bytes, at)) as usize
}

fn float(bytes: &[u8], at: usize) -> f64 {
    f32::from_le_bytes(field(bytes, at)).into()
}

/// Whether the file starts with its own length.
pub fn claims(start: &[u8], length: usize) -> bool {
    count(start, 0) == length
}

/// Whether the mains frequency is in its place, as in a file that is cut short.
pub fn resembles(start: &[u8]) -> bool {
    (45.0..=65.0).contains(&float(start, 282)) && start[..4].contains(&0)
}

pub fn open(path: &Path, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
    let bytes = fs::read(path)?;
    if !claims(&bytes, bytes.len()) || bytes.len() < HEADER + TRAILER {
        let (claimed, length) = (count(&bytes, 0), bytes.len());
        return Err(ParseError::damaged(format!(
            "its header claims {claimed} bytes, but it has {length}"
        )));
    }
    let end = bytes.len() - 4;
    let (stored, found) = (count(&bytes, end), crc32fast::hash(&bytes[..end]));
    if stored != found as usize {
        let cause = format!(
            "the checksum at byte {end} is {stored:08x}, but its content gives {found:08x}"
        );
        return Err(ParseError::damaged(cause));
    }
    let (mut charts, mut start) = (Vec::<Range<usize>>::new(), HEADER);
    for number in 1..=u16::from_le_bytes(field(&bytes, 286)) {
        let chart = start..start.saturating_add(count(&bytes, start + 1));
        if chart.len() < 5 || chart.end > bytes.len() - TRAILER {
            return Err(ParseError::damaged(format!(
                "chart {number}, at byte {start}, does not fit the file"
            )));
        }
        start = chart.end;
        // The same files carry waveforms and acoustic charts.
        if PATTERNS.contains(&bytes[chart.start]) || SEQUENCES.contains(&bytes[chart.start]) {
            charts.push(chart);
        }
    }
    if charts.is_empty() {
        return Err(ParseError::new("it holds no HF or UHF chart", "export a PRPD or PRPS chart"));
    }
    let shared = Arc::new((bytes, options.clone()));
    let part = |chart: Range<usize>| -> LazyReading {
        let shared = shared.clone();
        Box::new(move || read(&shared.0[chart.clone()], float(&shared.0, 282), &shared.1))
    };
    Ok(charts.into_iter().map(part).collect())
}

fn read(chart: &[u8], hz: f64, options: &ReadOptions) -> ParseResult<Reading> {
    let ([storage, unit], is_pattern) = (field(chart, 336), PATTERNS.contains(&chart[0]));
    let unknown =
        |what, code| ParseError::damaged(format!("its chart has the unknown {what} code {code}"));
    let stored = STORAGE.get(usize::from(storage).wrapping_sub(2));
    let number = stored
        .and_then(|&(class, size)| Number::new(class, size, false))
        .ok_or_else(|| unknown("storage", storage))?;
    let named = UNITS.get(usize::from(unit).wrapping_sub(1)).and_then(|name| name.parse().ok());
    let unit = named.ok_or_else(|| unknown("unit", unit))?;
    let ends @ [low, high] = [float(chart, 338), float(chart, 342)];
    if !(low < high && (high - low).is_finite()) {
        return Err(ParseError::damaged(format!(
            "its chart's amplitudes run from {low} to {high}"
        )));
    }
    let [phases, bins, cycles] = [355, 359, 363].map(|at| count(chart, at));
    let (rows, values) =
        (if is_pattern { bins } else { cycles }, chart.get(HEADER..).unwrap_or_default());
    limits::check_count("values", rows.saturating_mul(phases), limits::VALUES)?;
    if rows == 0
        || !(2..=limits::BINS).contains(&phases)
        || values.len() != rows * phases * number.size
    {
        return Err(ParseError::damaged(format!(
            "its chart of {rows} x {phases} has {} bytes of data",
            values.len()
        )));
    }

    let amplitudes = Amplitudes::new(options, Some(unit), Some(ends))?;
    let mut notes = vec![format!("chart type {:#x}", chart[0]), format!("{hz} Hz")];
    let (hz, length) = (
        Some(hz).filter(|hz| (1.0..=1000.0).contains(hz)),
        Some(cycles).filter(|&cycles| cycles > 0),
    );
    let recording = if is_pattern {
        let counts = layout::counts(&Table::new(values, number, [rows, phases], [1, rows]))?;
        let cycles = length.unwrap_or_else(|| options.length(hz, &mut notes));
        let [floor, top] = amplitudes.range;
        let span = ends.map(|end| (end - floor) / (top - floor));
        let pattern = Pattern { span, ..Pattern::new(counts, phases, cycles) };
        check_span(&pattern, &amplitudes)?;
        Recording::Pattern(pattern)
    } else {
        let levels = amplitudes
            .levels(&Table::new(values, number, [rows, phases], [phases, 1]), &mut notes)?;
        Recording::Sequence(Sequence { cycles, phases, levels })
    };
    Ok(Reading {
        cycles: length,
        mains_hz: hz,
        ..Reading::new(recording, Some(amplitudes.scale), notes)
    })
}

/// A stated range may be narrower than the chart's, but must hold its pulses.
fn check_span(pattern: &Pattern, amplitudes: &Amplitudes) -> ParseResult<()> {
    let outside = |(row, counts): (usize, &[f32])| {
        let [low, high] = pattern.levels_of(row);
        (high <= 0.0 || low >= LEVELS as f64) && counts.iter().any(|&count| count > 0.0)
    };
    pattern.counts.chunks(pattern.phases).enumerate().position(outside).map_or(Ok(()), |row| {
        let cause =
            format!("amplitude bin {row} has pulses outside the range {}", amplitudes.scale);
        Err(ParseError::unstated(cause, "range to the instrument's full scale"))
    })
}
