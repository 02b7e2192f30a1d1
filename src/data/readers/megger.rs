//! The XML of Megger's UHF PD Detector: the lit points of its screen, as parallel lists.

use std::fs;
use std::path::Path;

use roxmltree::{Document, ParsingOptions};

use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;
use crate::data::text::read_text;
use crate::data::{Pattern, ReadOptions, Reading, Recording, Scale, Unit};
use crate::kernels::LEVELS;

/// The detector's own files are under 1 MiB.
const MOST_BYTES: usize = 32 << 20;
/// The width of the screen's columns in ms, at 60 Hz and at 50 Hz.
const COLUMN_MS: [f64; 2] = [0.1, 0.08];

pub fn read(path: &Path, options: &ReadOptions) -> ParseResult<Reading> {
    limits::check_count("bytes", fs::metadata(path)?.len() as usize, MOST_BYTES)?;
    let text = read_text(path)?;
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
    let fits =
        |column: &f64| times.iter().map(|ms| ms / column).all(|at| (at - at.round()).abs() < 1e-6);
    let columns =
        COLUMN_MS.into_iter().find(fits).map(|column| (1000.0 / hz / column - 1e-6).ceil());
    let phases = columns.map_or(options.phase_bins(), |columns| columns as usize);
    let mut counts = vec![0.0; LEVELS * phases];
    for ((ms, pixel), quantity) in times.into_iter().zip(pixels).zip(quantities) {
        let phase = (ms * hz / 1000.0 * phases as f64 + 0.05) as usize % phases;
        let level = usize::from((255.5 - pixel) as u8);
        counts[level * phases + phase] += quantity as f32;
    }
    let mut notes = vec![format!("{hz} Hz"), "amplitude is the height on the screen".into()];
    let pattern = Pattern::new(counts, phases, options.length(Some(hz), &mut notes));
    let scale = Scale { unit: Some(Unit::PERCENT), range: [0.0, 100.0] };
    Ok(Reading::new(Recording::Pattern(pattern), Some(scale), notes))
}
