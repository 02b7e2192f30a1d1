//! Units of amplitude, and the range that levels 0 to 255 stand for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A unit of amplitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Unit(usize);

/// Units of one family can be converted.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Counts,
    Share,
    Voltage,
    Charge,
    Decibels,
    PowerLevel,
    VoltageLevel,
}

/// Each unit's name, its family, and its size in the family's smallest as a power of ten.
const UNITS: [(&str, Family, i32); 12] = [
    ("counts", Family::Counts, 0),
    ("%", Family::Share, 0),
    ("pC", Family::Charge, 0),
    ("nC", Family::Charge, 3),
    ("C", Family::Charge, 12),
    ("uV", Family::Voltage, 0),
    ("mV", Family::Voltage, 3),
    ("V", Family::Voltage, 6),
    ("dB", Family::Decibels, 0),
    ("dBm", Family::PowerLevel, 0),
    ("dBuV", Family::VoltageLevel, 0),
    ("dBmV", Family::VoltageLevel, 3),
];

impl Unit {
    /// A converter's whole steps.
    pub const COUNTS: Self = Self(0);
    /// Of the full scale.
    pub const PERCENT: Self = Self(1);

    /// As `dataset.toml` spells it.
    pub fn name(self) -> &'static str {
        UNITS[self.0].0
    }

    pub(super) fn is_logarithmic(self) -> bool {
        self.name().starts_with("dB")
    }

    pub(super) fn convert(self, value: f64, to: Self) -> Option<f64> {
        let ((_, family, power), (_, to_family, to_power)) = (UNITS[self.0], UNITS[to.0]);
        (family == to_family).then(|| match self.is_logarithmic() {
            true => value + 20.0 * f64::from(power - to_power),
            false => value * 10f64.powi(power - to_power),
        })
    }
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.trim().replace(['µ', 'μ'], "u");
        let found = UNITS.iter().position(|(name, ..)| name.eq_ignore_ascii_case(&plain));
        found.map(Self).ok_or_else(|| {
            format!("{text:?} is not one of {}", UNITS.map(|(name, ..)| name).join(", "))
        })
    }
}

impl TryFrom<String> for Unit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Unit> for String {
    fn from(unit: Unit) -> Self {
        unit.name().into()
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// The amplitudes at level 0 and level 255.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    /// Absent if only the range is stated.
    pub unit: Option<Unit>,
    /// Low and high.
    pub range: [f64; 2],
}

impl Scale {
    /// The paper's: values are levels as they stand.
    pub const LEVELS: Self = Self { unit: Some(Unit::COUNTS), range: [0.0, 255.0] };

    /// For amplitudes whose range is not known.
    pub(crate) const OF_AXIS: Self = Self { unit: Some(Unit::PERCENT), range: [0.0, 100.0] };

    /// The amplitude at `share` of the range, from 0 to 1.
    pub fn at(self, share: f64) -> f64 {
        self.range[0] + share * (self.range[1] - self.range[0])
    }

    /// The range in another unit.
    pub(super) fn range_in(self, unit: Unit) -> Option<[f64; 2]> {
        let [low, high] = self.range.map(|end| self.unit?.convert(end, unit));
        Some([low?, high?])
    }

    /// Whether a level means the same on both, as on 0 to 1 V and 0 to 1000 mV.
    pub fn matches(self, other: Self) -> bool {
        let theirs = self
            .unit
            .map_or(other.unit.is_none().then_some(other.range), |unit| other.range_in(unit));
        let slack = (self.range[1] - self.range[0]) * 1e-4;
        theirs.is_some_and(|theirs| (0..2).all(|end| (theirs[end] - self.range[end]).abs() < slack))
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} to {}", self.range[0] as f32, self.range[1] as f32)?;
        self.unit.map_or(Ok(()), |unit| write!(formatter, " {unit}"))
    }
}

/// To three digits, or whole.
pub(super) fn three_digits(value: f64) -> String {
    let places = (2.0 - value.abs().max(1e-6).log10().floor()).max(0.0) as i32;
    ((value * 10f64.powi(places)).round() / 10f64.powi(places) + 0.0).to_string()
}
