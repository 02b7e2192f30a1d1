//! What a file cannot say about itself, as `dataset.toml` and the flags state it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::colour_map::ColourMap;
use super::error::{ParseError, ParseResult};
use super::limits;
use super::text::TextEncoding;
use super::{Scale, Unit};

macro_rules! choices {
    ($(#[$about:meta] $name:ident { $(#[$meaning:meta] $choice:ident,)+ })+) => {$(
        #[$about]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $(#[$meaning] $choice),+ }
    )+};
}

choices! {
    /// What a table of numbers holds.
    TableKind {
        /// Peak amplitudes by cycle and phase.
        Sequence,
        /// Counts of pulses by amplitude and phase.
        Pattern,
        /// A row for each pulse.
        Pulses,
    }
    /// Which way the phase runs in a table.
    Orientation {
        /// Each column is a phase.
        PhaseColumns,
        /// Each row is a phase.
        PhaseRows,
    }
    /// Which amplitude comes first in a pattern's table.
    AmplitudeOrder {
        /// As in an array.
        LowestFirst,
        /// As in a picture.
        HighestFirst,
    }
    /// The axis that counts the recordings of a 3-D array.
    StackAxis {
        /// As is usual in NumPy.
        First,
        /// As is usual in MATLAB.
        Last,
    }
    /// What stands before the fraction of a number.
    DecimalMark {
        /// 1.5
        Point,
        /// 1,5
        Comma,
    }
    /// What a picture's pixels become.
    Ink {
        /// Their place on the plot's colour map.
        Count,
        /// Their contrast with the background.
        Contrast,
    }
}

/// Each field is a key of `dataset.toml` and a flag. A format passes over those that it has no use
/// for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "Reading files (as in dataset.toml)", about = None, long_about = None))]
#[serde(deny_unknown_fields)]
pub struct ReadOptions {
    /// What a table of numbers holds.
    #[cfg_attr(feature = "cli", arg(long))]
    pub kind: Option<TableKind>,
    /// Which way the phase runs in a table.
    #[cfg_attr(feature = "cli", arg(long))]
    pub orientation: Option<Orientation>,
    /// Which amplitude comes first in a pattern's table.
    #[cfg_attr(feature = "cli", arg(long))]
    pub amplitude_order: Option<AmplitudeOrder>,
    /// Of amplitudes: counts, mV, dBm, pC, ...
    #[cfg_attr(feature = "cli", arg(long))]
    pub unit: Option<Unit>,
    /// The instrument's lowest and highest amplitude.
    #[cfg_attr(feature = "cli", arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, value_parser = list::<f64, 2>))]
    pub range: Option<[f64; 2]>,
    /// The value that stands for no pulse, if not the range's low end.
    #[cfg_attr(feature = "cli", arg(long, value_name = "VALUE", allow_hyphen_values = true))]
    pub no_pulse: Option<f64>,
    /// Added to every phase.
    #[cfg_attr(feature = "cli", arg(long, value_name = "DEGREES", allow_hyphen_values = true))]
    pub phase_offset: Option<f64>,
    /// The mains frequency.
    #[cfg_attr(feature = "cli", arg(long, value_name = "HZ"))]
    pub mains_hz: Option<f64>,
    /// The power cycles over which a pattern or a pulse list was gathered.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub cycles: Option<usize>,
    /// Phase bins a cycle, for pulse lists, colour maps and rows of several cycles.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub phase_bins: Option<usize>,
    /// A pulse list's columns in order, as in 'time (ms),phase,amplitude'.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAMES", value_delimiter = ','))]
    pub columns: Option<Vec<String>>,
    /// The one variable, array or sheet to read.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub variable: Option<String>,
    /// The axis that counts the recordings of a 3-D array.
    #[cfg_attr(feature = "cli", arg(long))]
    pub stack_axis: Option<StackAxis>,
    /// Of numbers in text; the other mark then groups thousands.
    #[cfg_attr(feature = "cli", arg(long))]
    pub decimal_mark: Option<DecimalMark>,
    /// The bytes before the levels of a Korean .dat file.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub header_bytes: Option<usize>,
    /// The plot's rectangle in a picture, in pixels or in fractions of the picture.
    #[cfg_attr(feature = "cli", arg(long, value_name = "LEFT,TOP,WIDTH,HEIGHT", value_parser = list::<f64, 4>))]
    pub plot: Option<[f64; 4]>,
    /// Decodes a picture's colours to counts.
    #[cfg_attr(feature = "cli", arg(long, alias = "color-map"))]
    #[serde(alias = "color_map")]
    pub colour_map: Option<ColourMap>,
    /// The count at the top of the colour map.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub max_count: Option<u32>,
    /// The amplitude bins in which a picture's pulses were counted.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub amplitude_bins: Option<usize>,
    /// Of text that is not UTF-8 or UTF-16: windows-1252, euc-kr, gbk, ...
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<TextEncoding>,
    /// Takes a few amplitudes outside the range as its ends.
    #[cfg_attr(feature = "cli", arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<bool>,
    /// Whether a picture has negative pulses below an axis across its middle.
    #[cfg_attr(feature = "cli", arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bipolar: Option<bool>,
    /// What a picture's pixels become.
    #[cfg_attr(feature = "cli", arg(long))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ink: Option<Ink>,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code))]
fn list<T: FromStr, const N: usize>(text: &str) -> Result<[T; N], String> {
    let numbers: Option<Vec<T>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    let list = numbers.and_then(|numbers| numbers.try_into().ok());
    list.ok_or_else(|| format!("expected {N} numbers with commas between them"))
}

impl ReadOptions {
    /// These options, with what they leave unsaid taken from `under`.
    pub fn over(&self, under: &Self) -> Self {
        fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_some_and(|(a, b)| a != b)
        }
        let mut under = under.clone();
        // A range means nothing in another unit, nor a layout for another kind.
        if differ(self.unit, under.unit) {
            (under.range, under.no_pulse) = (None, None);
        }
        if differ(self.kind, under.kind) {
            (under.orientation, under.phase_bins) = (None, None);
        }
        macro_rules! either {
            ($($key:ident)+) => { Self { $($key: self.$key.clone().or(under.$key)),+ } };
        }
        either! {
            kind orientation amplitude_order unit range no_pulse phase_offset mains_hz cycles
            phase_bins columns variable stack_axis decimal_mark header_bytes plot colour_map
            max_count amplitude_bins encoding clip bipolar ink
        }
    }

    pub(super) fn check(&self) -> ParseResult<()> {
        let bins = |bins: Option<usize>| bins.is_none_or(|n| (2..=limits::BINS).contains(&n));
        let rules = [
            (
                self.range.is_none_or(|[low, high]| low < high && (high - low).is_finite()),
                "range must be two numbers, the lower one first",
            ),
            (self.no_pulse.is_none_or(f64::is_finite), "no_pulse must be a finite number"),
            (
                self.phase_offset.is_none_or(|by| by.abs() <= 360.0),
                "phase_offset must be from -360 to 360",
            ),
            (
                self.mains_hz.is_none_or(|hz| (0.01..=1000.0).contains(&hz)),
                "mains_hz must be from 0.01 to 1000",
            ),
            (
                self.cycles.is_none_or(|cycles| (1..=limits::CYCLES).contains(&cycles)),
                "cycles must be from 1 to 16,777,216",
            ),
            (
                self.plot.iter().flatten().all(|number| (0.0..1e6).contains(number)),
                "plot must be four numbers, none of them negative",
            ),
            (bins(self.phase_bins), "phase_bins must be from 2 to 2048"),
            (bins(self.amplitude_bins), "amplitude_bins must be from 2 to 2048"),
            (self.max_count != Some(0), "max_count must be at least 1"),
        ];
        let broken = rules.iter().find(|(holds, _)| !holds);
        broken
            .map_or(Ok(()), |(_, rule)| Err(ParseError::new(*rule, "docs/data.md lists the keys")))
    }

    pub(super) fn scale(&self) -> Option<Scale> {
        self.range.map(|range| Scale { unit: self.unit, range })
    }

    pub(super) fn phase_bins(&self) -> usize {
        self.phase_bins.unwrap_or(128)
    }

    /// The length of a recording that does not give its own; unstated, a minute.
    pub(super) fn length(&self, own_hz: Option<f64>, notes: &mut Vec<String>) -> usize {
        self.cycles.unwrap_or_else(|| {
            let cycles = (60.0 * own_hz.or(self.mains_hz).unwrap_or(60.0)).ceil() as usize;
            notes.push(format!("no length is stated, so {cycles} cycles are assumed"));
            cycles
        })
    }
}
