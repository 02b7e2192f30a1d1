//! From a file's amplitudes to levels, through the instrument's range and never the file's own
//! maximum: amplitude separates the classes.

use std::convert::Infallible;

use super::table::Table;
use crate::data::error::{ParseError, ParseResult};
use crate::data::{ReadOptions, Scale, Unit};

const STATE_RANGE: &str = "unit and range = [LOW, HIGH] to the instrument's full scale";

pub struct Amplitudes {
    pub scale: Scale,
    /// The ends of `scale` in the file's unit.
    pub range: [f64; 2],
    /// Nothing was stated, so the values must be levels as they stand.
    pub assumed: bool,
    /// The sign is a pulse's polarity, and is dropped.
    pub signed: bool,
    no_pulse: Option<f64>,
    clip: bool,
}

impl Amplitudes {
    /// `unit` and `limits` are what the file says of itself.
    pub fn new(
        options: &ReadOptions,
        unit: Option<Unit>,
        limits: Option<[f64; 2]>,
    ) -> ParseResult<Self> {
        let converted =
            options.scale().zip(unit).and_then(|(to, unit)| Some((to, to.range_in(unit)?)));
        let as_it_is = |unit, range| (Scale { unit, range }, range);
        let (mut scale, mut range) = match (converted, limits, options.range, unit.or(options.unit))
        {
            (Some(converted), ..) => converted,
            (_, Some(limits), ..) => as_it_is(unit, limits),
            (_, _, Some(range), unit) if options.unit.is_none() || options.unit == unit => {
                as_it_is(unit, range)
            }
            (_, _, None, None | Some(Unit::COUNTS)) => (Scale::LEVELS, Scale::LEVELS.range),
            (_, _, _, unit) => {
                let unit = unit.unwrap_or(Unit::COUNTS);
                let stated = options
                    .scale()
                    .map_or("no range is stated".into(), |scale| format!("the range is {scale}"));
                return Err(ParseError::unstated(
                    format!("its amplitudes are in {unit}, and {stated}"),
                    &format!(
                        "unit = \"{unit}\" and range = [LOW, HIGH] to the instrument's full scale"
                    ),
                ));
            }
        };
        if scale.unit.is_none() && range[0] < 0.0 {
            let cause = format!("the range {scale} could be in decibels or signed");
            return Err(ParseError::unstated(cause, "unit to that of the range"));
        }
        let signed = range[0] < 0.0 && !scale.unit.is_some_and(Unit::is_logarithmic);
        if signed {
            let magnitudes = |[low, high]: [f64; 2]| [(-high).max(0.0), high.max(-low)];
            (scale.range, range) = (magnitudes(scale.range), magnitudes(range));
        }
        let assumed =
            options.range.is_none() && limits.is_none() && options.unit.or(unit).is_none();
        Ok(Self {
            scale,
            range,
            assumed,
            signed,
            no_pulse: options.no_pulse,
            clip: options.clip == Some(true),
        })
    }

    pub fn is_logarithmic(&self) -> bool {
        self.scale.unit.is_some_and(Unit::is_logarithmic)
    }

    /// A level for each of the table's values, row by row.
    pub fn levels(&self, table: &Table, notes: &mut Vec<String>) -> ParseResult<Vec<u8>> {
        if self.scale == Scale::LEVELS
            && self.no_pulse.is_none()
            && let Some(bytes) = table.bytes()
        {
            return Ok(bytes);
        }
        let ([low, high], whole) = (self.range, self.scale.unit == Some(Unit::COUNTS));
        let (gain, no_pulse) = (255.0 / (high - low), self.no_pulse.unwrap_or(f64::NAN));
        // Half a level of slack at each end forgives rounding in the file.
        let level = |value: f64| {
            let value = if value == no_pulse {
                low
            } else if self.signed {
                value.abs()
            } else {
                value
            };
            let level = (value - low) * gain + 0.5;
            // Adding 2^52 rounds to a whole number, many values at a time.
            let is_whole = (value.abs() + 2f64.powi(52)) - 2f64.powi(52) == value.abs();
            (level, (0.0..256.0).contains(&level) & (is_whole | !whole))
        };
        let mut levels = Vec::with_capacity(table.rows * table.columns);
        let (mut zeros, mut above_one, mut clipped) = (0, false, 0);
        table.runs(|row, first, run| {
            if !run.iter().fold(true, |all, &value| all & level(value).1) {
                let outside =
                    |value: f64| value.is_finite() && !(0.0..256.0).contains(&level(value).0);
                let is_refused = |&value: &f64| {
                    !(level(value).1 || self.clip && !self.assumed && outside(value))
                };
                if let Some(at) = run.iter().position(is_refused) {
                    return Err(self.refuse(table, &table.place(row, first + at), run[at]));
                }
                clipped += run.iter().filter(|&&value| outside(value)).count();
            }
            levels.extend(run.iter().map(|&value| level(value).0 as u8));
            zeros += run.iter().filter(|&&value| value == 0.0).count();
            above_one = above_one || run.iter().any(|value| value.abs() > 1.0);
            Ok(())
        })?;

        if clipped > 0 {
            let Extremes { lowest, highest, may_clip } = self.extremes(table);
            if !may_clip {
                let cause = format!(
                    "its values run from {lowest} to {highest}, and too many are outside the range {} to be clipped",
                    self.scale
                );
                return Err(ParseError::unstated(cause, STATE_RANGE));
            }
            notes.push(format!("values clipped to the range: {clipped}"));
        }
        let all_zero = zeros == levels.len();
        if !above_one && !all_zero && high >= 255.0 && (self.assumed || self.scale.unit.is_none()) {
            let cause =
                format!("no value is above 1, so they may be 0 to 1 and not {}", self.scale);
            return Err(ParseError::unstated(
                cause,
                "range = [0, 1] if they are shares of the full scale, or unit = \"counts\" if they are levels",
            ));
        }
        if self.is_logarithmic() && 2 * zeros > levels.len() && !all_zero && level(0.0).0 >= 1.0 {
            let cause = format!("most values are 0, which is a pulse on the range {}", self.scale);
            return Err(ParseError::unstated(cause, "no_pulse = 0 if it marks an empty cell"));
        }
        Ok(levels)
    }

    fn extremes(&self, table: &Table) -> Extremes {
        let (mut lowest, mut highest, mut outside, mut pulses) = (f64::MAX, f64::MIN, 0, 0);
        let Ok(()) = table.runs(|_, _, run| {
            for &value in
                run.iter().filter(|&&value| value.is_finite() && Some(value) != self.no_pulse)
            {
                (lowest, highest) = (lowest.min(value), highest.max(value));
                let value = if self.signed { value.abs() } else { value };
                outside += usize::from(!(self.range[0]..=self.range[1]).contains(&value));
                pulses += usize::from(value != self.range[0]);
            }
            Ok::<_, Infallible>(())
        });
        Extremes {
            lowest: lowest as f32,
            highest: highest as f32,
            may_clip: outside <= (pulses / 10).max(1),
        }
    }

    fn refuse(&self, table: &Table, place: &str, value: f64) -> ParseError {
        let found = format!("the value at {place} is {}", value as f32);
        if !value.is_finite() {
            return ParseError::new(
                found,
                "write the range's low end, or 0, where no pulse was measured",
            );
        }
        let Extremes { lowest, highest, may_clip } = self.extremes(table);
        let all = format!("the file's values run from {lowest} to {highest}");
        if self.assumed {
            let also = match (lowest, highest) {
                (_, ..=0.0) => "; values below 0 are often dBm",
                (0.0.., ..=1.0) => ", or range = [0, 1] if they are shares of it",
                _ => "",
            };
            let cause = format!("{found}, but levels are whole numbers from 0 to 255; {all}");
            return ParseError::unstated(cause, &format!("{STATE_RANGE}{also}"));
        }
        let inside = (self.range[0]..=self.range[1]).contains(&value.abs());
        if inside && self.scale.unit == Some(Unit::COUNTS) && value.fract() != 0.0 {
            return ParseError::unstated(
                format!("{found}, but counts are whole numbers; {all}"),
                STATE_RANGE,
            );
        }
        let clip = if may_clip { ", clip = true if a few pulses went past it" } else { "" };
        ParseError::unstated(
            format!("{found}, outside the range {}; {all}", self.scale),
            &format!("{STATE_RANGE}{clip}, or no_pulse if this value marks an empty cell"),
        )
    }
}

struct Extremes {
    lowest: f32,
    highest: f32,
    /// A tenth of the pulses at most are outside the range. More show that it is the wrong one.
    may_clip: bool,
}
