//! Dates in file names and manifests. The year comes first: in any other order, days and months
//! can be confused.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};

pub(super) const IN_NAME: &str = "(?<year>[0-9]{4})[-_.]?(?<month>[0-9]{2})[-_.]?(?<day>[0-9]{2})\
    (?:[-_T ]?(?<hour>[0-9]{2})[-_.:]?(?<minute>[0-9]{2})(?:[-_.:]?(?<second>[0-9]{2}))?)?";
/// As spreadsheets write them, without padding.
const IN_CELL: &str = "(?<year>[0-9]{4})[-/.] ?(?<month>[0-9]{1,2})[-/.] ?(?<day>[0-9]{1,2})[.]?\
    (?:[T ](?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.][0-9]+)?)?Z?)?";
pub const FORMATS: &str =
    "a date runs year, month, day, as in 20240131, 2024-01-31 or 20240131-235959";

pub fn parse(cell: &str) -> Option<String> {
    static WHOLE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [IN_NAME, IN_CELL]
            .map(|layout| Regex::new(&format!("^{layout}$")).expect("a valid expression"))
    });
    iso(&WHOLE.iter().find_map(|layout| layout.captures(cell))?)
}

/// The matched date in ISO 8601, if the calendar has it.
pub(super) fn iso(fields: &Captures) -> Option<String> {
    let part = |name, low: u32, high: u32| {
        let value = fields.name(name).map_or(Some(0), |digits| digits.as_str().parse().ok())?;
        (low..=high).contains(&value).then_some(value)
    };
    let (year, month, day) =
        (part("year", 1970, 2099)?, part("month", 1, 12)?, part("day", 1, 31)?);
    Date::new(year as i16, month as i8, day as i8).ok()?;
    let date = format!("{year}-{month:02}-{day:02}");
    if fields.name("hour").is_none() {
        return Some(date);
    }
    let (hour, minute, second) =
        (part("hour", 0, 23)?, part("minute", 0, 59)?, part("second", 0, 60)?);
    Some(format!("{date}T{hour:02}:{minute:02}:{second:02}"))
}
