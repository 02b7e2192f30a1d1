//! The XML of Megger's UHF PD Detector: the lit points of its screen, as parallel lists.

use std::fs;
use std::path::Path;

use roxmltree::{Document, ParsingOptions};

use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::text::read_text;
use crate::data::{Pattern, ReadOptions, Reading, Recording, Scale, Unit, date};
use crate::kernels::LEVELS;

/// The detector's own files are under 1 MiB.
const MOST_BYTES: usize = 32 << 20;
/// The screen's columns are a 250th of the cycle wide, or else 0.1 ms.
const COLUMNS: f64 = 250.0;
const OTHER_COLUMN_MS: f64 = 0.1;
/// Times are rounded to hundredths of a millisecond.
const ROUNDING_MS: f64 = 0.0051;

pub fn read(path: &Path, options: &ReadOptions) -> ParseResult<Reading> {
    limits::check_count("bytes", fs::metadata(path)?.len() as usize, MOST_BYTES)?;
    let text = read_text(path, options.encoding)?;
    let foreign = |cause: String| {
        ParseError::new(
            format!("not an export of a Megger UHF PD Detector: {cause}"),
            "export its phase-resolved view; if it is not a recording, move it out of the folder",
        )
    };
    // The parser recurses, and the detector writes some thirty elements.
    if text.matches('<').count() > 512 {
        return Err(foreign("it has too many elements".into()));
    }
    let document = Document::parse_with_options(text.trim_start(), ParsingOptions::default());
    let document =
        document.map_err(|error| ParseError::damaged(format!("not well-formed XML: {error}")))?;
    let list = |name: &str, lowest: f64, highest: f64| {
        let element = document.root_element().children().find(|node| node.has_tag_name(name));
        let element = element.ok_or_else(|| foreign(format!("it has no <{name}>")))?;
        let texts = element.children().filter(|node| node.is_text()).filter_map(|node| node.text());
        let number = |(at, word): (usize, &str)| {
            let value = word
                .replace(',', ".")
                .parse()
                .ok()
                .filter(|value| (lowest..=highest).contains(value));
            value.ok_or_else(|| {
                ParseError::damaged(format!(
                    "entry {} of <{name}> is {word:.20}, not {lowest} to {highest}",
                    at + 1
                ))
            })
        };
        texts
            .flat_map(str::split_whitespace)
            .enumerate()
            .map(number)
            .collect::<ParseResult<Vec<f64>>>()
    };
    let &[hz] = &list("sweep_rate", 10.0, 500.0)?[..] else {
        return Err(foreign("<sweep_rate> is not one number".into()));
    };
    let times = list("times", 0.0, (1000.0 / hz).ceil())?;
    // A pulse past full scale is drawn just off the screen.
    let (pixels, quantities) = (list("pixel", -32.0, 288.0)?, list("quantity", 0.0, 1e9)?);
    if pixels.len() != times.len() || quantities.len() != times.len() {
        let lengths = [&times, &pixels, &quantities].map(Vec::len);
        return Err(ParseError::damaged(format!(
            "<times>, <pixel> and <quantity> have {lengths:?} entries"
        )));
    }

    // Other bins than the screen's own would comb the pattern.
    let period = 1000.0 / hz;
    let fits = |column: &f64| {
        times.iter().all(|ms| (ms - (ms / column).round() * column).abs() <= ROUNDING_MS)
    };
    let column = [period / COLUMNS, OTHER_COLUMN_MS].into_iter().find(fits);
    let phases =
        column.map_or(options.phase_bins(), |column| (period / column - 1e-6).ceil() as usize);
    let mut counts = vec![0.0; LEVELS * phases];
    for ((ms, pixel), quantity) in times.iter().zip(pixels).zip(quantities) {
        let phase =
            column.map_or(ms / period * phases as f64 + 0.05, |column| (ms / column).round());
        let phase = phase as usize % phases;
        let level = usize::from((255.5 - pixel) as u8);
        counts[level * phases + phase] += quantity as f32;
    }
    let setting = |name: &str| {
        let element = document.root_element().children().find(|node| node.has_tag_name(name));
        element?.text().map(str::trim).filter(|text| !text.is_empty() && text.len() < 64)
    };
    let mut notes = vec![format!("{hz} Hz"), "amplitude is the height on the screen".into()];
    let when =
        [setting("date"), setting("time")].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let date = date::parse(&when).or_else(|| date::parse(setting("date")?));
    // A date in another order than year, month, day is shown as it is written.
    notes.extend((date.is_none() && !when.is_empty()).then(|| format!("recorded {when}")));
    for (name, meaning) in
        [("antenna", "antenna"), ("linear_amplifier", "gain"), ("sync", "phase reference")]
    {
        notes.extend(setting(name).map(|value| format!("{meaning} {value}")));
    }
    let synchronised =
        setting("synchronized").map(|said| ["yes", "true", "1"].contains(&&*said.to_lowercase()));
    let persistency = setting("persistency").and_then(|text| text.parse().ok());
    let cycles =
        options.cycles.or(persistency.filter(|cycles| (1..=limits::CYCLES).contains(cycles)));
    notes.extend(cycles.map(|cycles| format!("{cycles} cycles")));
    let pattern = Pattern::new(
        counts,
        phases,
        cycles.unwrap_or_else(|| options.length(Some(hz), &mut notes)),
    );
    let scale = Scale { unit: Some(Unit::PERCENT), range: [0.0, 100.0] };
    let reading = Reading::new(Recording::Pattern(pattern), Some(scale), notes);
    Ok(Reading { cycles, mains_hz: Some(hz), synchronised, date, ..reading })
}
